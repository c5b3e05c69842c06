#include "server/crash/placement.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "core/crash/grouping/names.h"
#include "server/catalog/names.h"
#include "server/rpc/module_lookup.h"
#include "server/rpc/nested_writer.h"

namespace telesym::crash {
namespace {

using enum PcReading::Kind;

bool IsArchive(const NativeFrame& frame) {
  return absl::EndsWith(frame.path, ".apk") || absl::EndsWith(frame.path, ".jar") ||
         absl::EndsWith(frame.path, ".zip");
}

bool IsDex(const OpenBuild& build) {
  return build.index.properties().symbol_source == SymbolSource::kDex;
}

bool HasName(absl::string_view path, const FileFacts& facts, absl::string_view name) {
  return !name.empty() && (facts.soname() == name || ModuleName(path) == name);
}

bool CanRunOn(const FileFacts& facts, Architecture architecture) {
  return architecture == Architecture::kOther || facts.architecture().empty() ||
         facts.architecture() == ArchitectureName(architecture);
}

// Finds the APK's member, and makes the reading's address relative to it.
const OpenBuild::Member* MemberFor(const NativeFrame& frame, const OpenBuild& apk,
                                   PcReading& reading) {
  if (reading.kind == kVirtualAddress || reading.kind == kElfOffset) {
    const OpenBuild::Member* member = MemberAt(apk, frame.offset.value_or(0));
    if (member == nullptr || frame.member.empty()) return member;
    // The versions that print a soname print where the library starts.
    return member->file_offset == frame.offset &&
                   HasName(member->name, member->facts, LibraryName(frame))
               ? member
               : nullptr;
  }
  const OpenBuild::Member* member = MemberAt(apk, reading.address);
  if (member != nullptr) reading.address -= member->file_offset;
  return member;
}

// The function that holds `address`, if any.
std::optional<uint32_t> FunctionAt(const Index& index, VirtualAddress address) {
  Location location;
  index.Lookup({&address, 1}, {&location, 1});
  std::optional<uint32_t> outermost;
  index.ForEachFrame(location, [&](uint32_t function, SourcePosition) { outermost = function; });
  return outermost;
}

bool IsCalled(const Index& index, uint32_t function, absl::string_view symbol) {
  const absl::string_view linkage = index.LinkageName(function);
  const absl::string_view display = index.DisplayName(function);
  return symbol == linkage || symbol == display ||
         BareName(symbol) == BareName(display.empty() ? linkage : display);
}

// Old releases print the nearest exported symbol, however far it is, so the test is whether that
// symbol is where the device says, and not whether it holds the pc.
void CompareSymbol(const NativeFrame& frame, const Target& target, Placement& placement) {
  const Index& index = target.index();
  // On ARM the Thumb bit may be set in the offset too.
  const uint64_t start =
      static_cast<uint64_t>(placement.address) + target.resolver().step() -
      (frame.symbol_offset.value_or(0) & CodeAddressMask(index.properties().architecture));
  const std::optional<uint32_t> function =
      FunctionAt(index, frame.symbol_offset ? VirtualAddress{start} : placement.address);
  if (!function) {
    // Only a stripped build, or one that was read in part, lacks a function that the device knew.
    const bool complete = index.properties().symbol_source != SymbolSource::kDynamicSymbols &&
                          index.properties().has_names != 0 && index.Warnings().empty();
    if (complete) placement.fit = Fit::kContradicted;
    return;
  }
  const index_format::Function record = index.FunctionAt(*function);
  const bool offset_agrees = frame.symbol_offset && record.start == start;
  const bool name_agrees = IsCalled(index, *function, frame.symbol) ||
                           (offset_agrees && (record.marks & index_format::kFolded) != 0);
  placement.name_agrees = name_agrees && (offset_agrees || !frame.symbol_offset);
  placement.fit = name_agrees && offset_agrees             ? Fit::kFully
                  : placement.name_agrees || offset_agrees ? Fit::kPartly
                                                           : Fit::kContradicted;
}

}  // namespace

bool IsBytecode(PcReading::Kind reading) {
  return reading == kBytecodeOffset || reading == kExtractedDexOffset;
}

bool CountsInArchive(const NativeFrame& frame, PcReading::Kind reading) {
  return IsArchive(frame) && (reading == kMappedFileOffset || reading == kBytecodeOffset);
}

// Android extracts an APK's libraries to lib/ARCHITECTURE, and the linker names them lib/ABI.
Architecture ArchitectureOf(const NativeFrame& frame, Architecture of_crash) {
  if (of_crash != Architecture::kOther) return of_crash;
  const std::string path = absl::StrCat(frame.path, "/", frame.member);
  for (const auto& [folder, architecture] : {std::pair{"/lib/arm64", Architecture::kArm64},
                                             {"/lib/arm", Architecture::kArm},
                                             {"/lib/x86_64/", Architecture::kX86_64},
                                             {"/lib/x86/", Architecture::kX86}}) {
    if (absl::StrContains(path, folder)) return architecture;
  }
  return Architecture::kOther;
}

absl::string_view LibraryName(const NativeFrame& frame) {
  if (frame.backing == Backing::kExtractedDex && frame.member.empty()) return "classes.dex";
  return FileName(IsArchive(frame) || frame.backing == Backing::kExtractedDex ? frame.member
                                                                              : frame.path);
}

std::vector<Candidate> CandidatesFor(const NativeFrame& frame, Architecture architecture,
                                     const std::shared_ptr<const OpenBuild>& named) {
  architecture = ArchitectureOf(frame, architecture);
  const absl::string_view name = LibraryName(frame);
  if (!named->is_apk) {
    for (size_t i = 0; i < named->code.size(); ++i) {
      // A DEX file's name says little, and its frames have names to test.
      if ((IsDex(*named) || HasName(named->file_names[i], named->code[i], name)) &&
          CanRunOn(named->code[i], architecture)) {
        return {{named}};
      }
    }
    return {};
  }
  if (IsArchive(frame) && frame.backing == Backing::kFile && (frame.offset || name.empty())) {
    return {{named}};
  }
  std::vector<Candidate> candidates;
  for (const auto* members : {&named->members, &named->compressed_members}) {
    for (const OpenBuild::Member& member : *members) {
      if (HasName(member.name, member.facts, name) && CanRunOn(member.facts, architecture)) {
        candidates.push_back({named, &member});
      }
    }
  }
  return candidates;
}

std::optional<Placement> Place(const NativeFrame& frame, PcReading reading,
                               const Candidate& candidate, Builds& builds) {
  Placement placement = {reading.kind, std::nullopt, candidate.build, candidate.member};
  if (candidate.build->is_apk && candidate.member == nullptr) {
    placement.member = MemberFor(frame, *candidate.build, reading);
    if (placement.member == nullptr) return std::nullopt;
  } else if (CountsInArchive(frame, reading.kind)) {
    return std::nullopt;
  }
  if (const OpenBuild::Member* member = placement.member) {
    const Builds::Opened opened =
        member->error.empty()
            ? builds.Get(member->facts.id())
            : Builds::Opened{nullptr, {v1::FRAME_STATUS_MALFORMED, member->error}};
    if (!opened.build) return Placement{reading.kind, opened.failure};
    if (const absl::Status same = CheckSameCode(*member, *opened.build); !same.ok()) {
      return Placement{reading.kind, Failure::Of(ResultOf(same))};
    }
    placement.build = opened.build;
  }
  if (IsBytecode(reading.kind) != IsDex(*placement.build)) return std::nullopt;

  v1::Module module;
  module.set_address_kind(reading.kind == kVirtualAddress ? v1::ADDRESS_KIND_VIRTUAL_ADDRESS
                                                          : v1::ADDRESS_KIND_FILE_OFFSET);
  module.set_return_addresses(frame.return_address);
  Target::Embedding embedding = {};
  if (placement.member != nullptr) embedding.segments = placement.member->segments;
  const Target target(module, placement.build, embedding);
  if (!target.ok()) return Placement{reading.kind, Failure::Of(target.result())};
  placement.address = target.resolver().Resolve(reading.address);
  Location location;
  target.index().Lookup({&placement.address, 1}, {&location, 1});
  WriteAddress(target, placement.address, location, /*with_names=*/true, placement.answer);
  if (placement.answer.status() == v1::ADDRESS_STATUS_OUT_OF_RANGE) {
    placement.fit = Fit::kOutOfRange;
    return placement;
  }
  if (!frame.symbol.empty()) CompareSymbol(frame, target, placement);
  if (target.index().HasFrames(location)) {
    const uint32_t function = target.index().ScopeAt(location.scope).function;
    placement.line_is_pc =
        (target.index().FunctionAt(function).marks & index_format::kLineIsPc) != 0;
  }
  return placement;
}

}  // namespace telesym::crash
