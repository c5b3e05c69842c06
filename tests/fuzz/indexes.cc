// What the daemon does with an index, which a worker wrote and so may have forged.

#include <xxhash.h>

#include <cstring>
#include <optional>
#include <string>

#include "absl/strings/str_split.h"
#include "core/gsym/writer.h"
#include "core/identify/vote.h"
#include "core/index/find.h"
#include "core/index/index.h"
#include "core/r8/text_retracer.h"
#include "tests/fuzz/targets.h"

namespace telesym::fuzz {
namespace {

absl::StatusOr<Index> OpenWithRightChecksum(std::vector<uint8_t> file) {
  if (file.size() >= index_format::kChecksummedFrom) {
    const Bytes summed = Bytes(file).subspan(index_format::kChecksummedFrom);
    const uint64_t checksum = XXH3_64bits(summed.data(), summed.size());
    std::memcpy(&file[offsetof(index_format::Header, checksum)], &checksum, sizeof checksum);
  }
  return Index::Open(File::InMemory(AsText(file)).value());
}

// The evidence is the first calls of the map itself, so that the vote gets far.
void Vote(const Index& index, const identify::CodeMap& code, identify::AddressKind kind) {
  constexpr size_t kMaxCalls = 8;
  const identify::code_format::Range& range = code.ranges()[0];
  identify::Evidence evidence = {.stacks = {{{range.start, kind, identify::Role::kExact}}},
                                 .code = {{range.start, kind, std::string(16, '\0')}}};
  for (const identify::CodeMap::Branch call :
       code.CallsIn({range.start, range.start + range.size})) {
    if (evidence.stacks.size() > kMaxCalls) break;
    const uint64_t address = range.start + (call.position - range.position) + 1;
    evidence.stacks.push_back({{code.TargetOf(call).value_or(0), kind, identify::Role::kExact},
                               {address, kind, identify::Role::kReturnAddress, true, "outer", 5}});
  }
  const std::vector<identify::Candidate> candidates = {{"a", &index, code}, {"b", &index, code}};
  FUZZ_CHECK(identify::Vote({&candidates, 1}, identify::Ballot::Of(evidence).value(), [] {
               return false;
             }).ok());
}

}  // namespace

size_t ReadRows(const Index& index, bool may_be_forged) {
  std::vector<VirtualAddress> addresses;
  std::vector<Location> walked;
  index.ForEachRow([&](AddressRange range, Location location) {
    FUZZ_CHECK(range.start < range.end);
    FUZZ_CHECK(addresses.empty() || addresses.back() < VirtualAddress{range.start});
    addresses.insert(addresses.end(), {VirtualAddress{range.start}, VirtualAddress{range.end - 1}});
    walked.push_back(location);
    return true;
  });
  addresses.insert(addresses.end(), {VirtualAddress{0}, VirtualAddress{UINT64_MAX}});
  std::vector<Location> found(addresses.size());
  index.Lookup(addresses, found);
  size_t with_frames = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    FUZZ_CHECK(may_be_forged || i / 2 == walked.size() || found[i] == walked[i / 2]);
    if (i % 2 == 0 && index.HasFrames(found[i])) ++with_frames;
    index.ForEachFrame(found[i], [&](uint32_t function, SourcePosition position) {
      Touch(index.LinkageName(function));
      Touch(index.DisplayName(function));
      Touch(index.FilePath(position.file()));
    });
  }
  return with_frames;
}

bool Retrace(const Index& index, Bytes trace) {
  const absl::StatusOr<r8::Mapping> mapping =
      r8::Mapping::Open(index.Attached(Attachment::kMapping));
  if (!mapping.ok()) return false;
  r8::TextRetracer as_text(*mapping);
  r8::Retracer by_frame(*mapping);
  bool changed = false;
  for (const absl::string_view line : absl::StrSplit(AsText(trace), '\n')) {
    const std::vector<std::string> lines = as_text.Next(line);
    FUZZ_CHECK(lines.size() <= r8::Retracer::kMaxFrames);
    changed = changed || lines.size() != 1 || lines[0] != line;
    if (const auto frame = r8::ParseFrameLine(line)) by_frame.Next(frame->frame);
  }
  return changed;
}

// An index, then perhaps a stack trace or the index that holds its code map.
bool StoredIndex(Bytes input) {
  const std::vector<std::vector<uint8_t>> files = SplitFiles(input);
  const absl::StatusOr<Index> index = OpenWithRightChecksum(files[0]);
  if (!index.ok()) return false;
  const bool has_frames = ReadRows(*index, /*may_be_forged=*/true) > 0;
  for (const std::string& warning : index->Warnings()) Touch(warning);
  for (const char* name : {"outer", "demo::Shape::Area"}) {
    for (const FoundFunction& found : FindFunctions(*index, name, 4)) Touch(found.linkage_name);
  }
  gsym::Write(*index, "").IgnoreError();
  if (files.size() == 1) return has_frames;
  const absl::StatusOr<Index> second = OpenWithRightChecksum(files[1]);
  if (!second.ok()) return Retrace(*index, files[1]);
  const auto code = identify::CodeMap::Open(second->Attached(Attachment::kCode));
  if (!code) return false;
  using Kind = identify::AddressKind;
  for (const Kind kind : {Kind::kFileOffset, Kind::kVirtualAddress, Kind::kAbsoluteAddress}) {
    Vote(*index, *code, kind);
  }
  return has_frames;
}

}  // namespace telesym::fuzz
