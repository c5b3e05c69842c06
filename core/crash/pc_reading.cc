#include "core/crash/pc_reading.h"

#include "absl/strings/match.h"

namespace telesym::crash {

std::vector<PcReading> PcReadings(const NativeFrame& frame, std::optional<int> android_version,
                                  Architecture architecture) {
  using enum PcReading::Kind;
  if (frame.backing == Backing::kNone || frame.pc_kind == PcKind::kAbsolute) return {};
  if (frame.backing == Backing::kExtractedDex) return {{kExtractedDexOffset, frame.pc}};
  const uint64_t pc = frame.pc & CodeAddressMask(architecture);
  if (frame.pc_kind == PcKind::kVirtualAddress) return {{kVirtualAddress, pc}};
  if (frame.pc_kind == PcKind::kElfOffset) return {{kElfOffset, pc}};

  const auto is = [&](absl::string_view suffix) { return absl::EndsWith(frame.path, suffix); };
  const uint64_t offset = frame.offset.value_or(0);
  const bool can_add = offset <= UINT64_MAX - frame.pc && (frame.offset || !frame.cut_short);
  // Only an ELF file has a soname or a build ID, and only Android 10 and later print them.
  const bool named = !frame.member.empty() || !frame.build_id.empty();
  const bool only_bytecode = !named && (is(".jar") || is(".vdex") || is(".dex"));

  std::vector<PcReading> readings;
  if (!only_bytecode) {
    const auto may_be = [&](int first, int last) {
      return !android_version || (first <= *android_version && *android_version <= last);
    };
    if (may_be(11, INT32_MAX)) readings.push_back({kVirtualAddress, pc});
    if (may_be(9, 10)) readings.push_back({kElfOffset, pc});
    // With no offset, this would only repeat the reading before.
    if (may_be(0, 8) && can_add && (android_version || (offset != 0 && !named))) {
      readings.push_back({kMappedFileOffset, offset + pc});
    }
  }
  // Interpreted frames appear from Android 9.
  const bool may_be_bytecode = !named && is(".apk") && android_version.value_or(9) >= 9;
  if ((only_bytecode || may_be_bytecode) && can_add) {
    readings.push_back({kBytecodeOffset, offset + frame.pc});
  }
  return readings;
}

}  // namespace telesym::crash
