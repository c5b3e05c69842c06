// Takes files through the jobs that an upload gives the worker, and reads the index.

#include <zlib.h>

#include <cstring>
#include <optional>
#include <string>

#include "absl/strings/match.h"
#include "core/convert/convert.h"
#include "core/gsym/writer.h"
#include "core/identify/code_map.h"
#include "core/identify/scanner.h"
#include "core/index/index.h"
#include "tests/fuzz/agent.h"
#include "tests/fuzz/targets.h"

namespace telesym::fuzz {
namespace {

std::string ContentsOf(const File& file) { return file.Read(0, file.Size().value()).value(); }

std::optional<FileFacts> FactsOf(Bytes file) {
  static const ModuleId given = ModuleId::Parse("0123456789abcdef").value();
  if (!HasKnownFormat(file)) return std::nullopt;
  absl::StatusOr<FileFacts> facts = Inspect(file);
  if (!facts.ok()) facts = Inspect(file, given);
  if (!facts.ok()) return std::nullopt;
  // The daemon could not parse a message with a string that is not UTF-8.
  FUZZ_CHECK(FileFacts().ParseFromString(facts->SerializeAsString()));
  FUZZ_CHECK(ModuleId::Parse(facts->id()).ok());
  for (const std::string& alias : facts->aliases()) FUZZ_CHECK(ModuleId::Parse(alias).ok());
  if (facts->needs_rewriting()) {
    const File out = File::InMemory().value();
    FUZZ_CHECK(Rewrite(file, out).ok());
    const absl::StatusOr<FileFacts> again = Inspect(AsBytes(ContentsOf(out)), given);
    FUZZ_CHECK(again.ok() && !again->needs_rewriting());
  }
  return *std::move(facts);
}

// Files that are refused are left out.
std::optional<Index> IndexOf(std::span<const std::vector<uint8_t>> files) {
  std::vector<NamedBytes> named;
  for (const Bytes file : files) {
    if (const std::optional<FileFacts> facts = FactsOf(file)) {
      named.push_back({"file", file, {facts->provides().begin(), facts->provides().end()}});
    }
  }
  const File out = File::InMemory().value();
  if (named.empty() || !Convert(named, out).ok()) return std::nullopt;
  absl::StatusOr<Index> index = Index::Open(out);
  FUZZ_CHECK(index.ok());
  return *std::move(index);
}

bool IsSound(const std::optional<Index>& index) {
  return index && ReadRows(*index, /*may_be_forged=*/false) > 0 && index->Warnings().empty();
}

}  // namespace

bool Build(Bytes input) { return IsSound(IndexOf(SplitFiles(input))); }

bool Dex(Bytes input) {
  constexpr size_t kChecksumAt = 8;
  constexpr size_t kSummedFrom = 12;
  std::vector<std::vector<uint8_t>> files = SplitFiles(input);
  for (std::vector<uint8_t>& file : files) {
    if (file.size() < kSummedFrom || !absl::StartsWith(AsText(file), "dex\n")) continue;
    const uint32_t checksum = adler32_z(1, file.data() + kSummedFrom, file.size() - kSummedFrom);
    std::memcpy(&file[kChecksumAt], &checksum, sizeof checksum);
  }
  return IsSound(IndexOf(files));
}

bool Elf(Bytes input) {
  const std::vector<std::vector<uint8_t>> files = SplitFiles(input);
  fuzz_agent_elf(File::InMemory(AsText(files[0])).value().fd());
  if (const File out = File::InMemory().value(); identify::WriteCodeMap(files[0], out).ok()) {
    const Index index = Index::Open(out).value();
    const Bytes map = index.Attached(Attachment::kCode);
    FUZZ_CHECK(map.empty() || identify::CodeMap::Open(map).has_value());
  }
  return IsSound(IndexOf(files));
}

bool Gsym(Bytes input) {
  const std::optional<Index> index = IndexOf(SplitFiles(input));
  if (!index) return false;
  if (const absl::StatusOr<std::string> exported = gsym::Write(*index, ""); exported.ok()) {
    const std::vector<uint8_t> file(exported->begin(), exported->end());
    const std::optional<Index> imported = IndexOf({&file, 1});
    FUZZ_CHECK(imported && imported->Warnings().empty());
  }
  return IsSound(index);
}

// A mapping, then a stack trace.
bool R8(Bytes input) {
  const std::vector<std::vector<uint8_t>> files = SplitFiles(input);
  const std::optional<Index> index = IndexOf({files.data(), 1});
  return index && Retrace(*index, files.back()) && index->Warnings().empty();
}

bool Zip(Bytes input) {
  uint8_t digest[32];
  const bool agent_has_id = fuzz_agent_zip(File::InMemory(AsText(input)).value().fd(), digest);
  const std::optional<FileFacts> facts = FactsOf(input);
  if (!facts || !absl::StartsWith(facts->id(), "apk:")) return false;
  // A device must come to the ID that the daemon files the archive under.
  FUZZ_CHECK(agent_has_id && ModuleId::Parse(facts->id())->value() == AsText({digest, 16}));
  bool sound = !facts->members().empty();
  for (const Member& member : facts->members()) {
    const File out = File::InMemory().value();
    const bool written = member.error().empty() && WriteMember(input, member.entry(), out).ok();
    FUZZ_CHECK(!written || out.Size().value() == member.size());
    sound = sound && written;
  }
  return sound;
}

}  // namespace telesym::fuzz
