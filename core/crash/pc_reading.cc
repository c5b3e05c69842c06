#include "core/crash/pc_reading.h"

#include <algorithm>

#include "absl/strings/match.h"

namespace telesym::crash {
namespace {

// Every release prints the distance from the mapping's start, plus what it knows of the ELF file.
// `can_add` says that the frame's offset is known, and that its sum with the pc fits.
std::vector<PcReading> NativeReadings(const NativeFrame& frame, int version, uint64_t pc,
                                      bool can_add) {
  using enum PcReading::Kind;
  const PcReading linked{kVirtualAddress, pc};
  const PcReading in_elf{kElfOffset, pc};
  // It adds the mapping's offset in the ELF file, and the first executable segment's bias.
  if (version >= 11) return {linked};
  // The same, but the bias is 0 unless that segment is at offset 0.
  const bool in_apk = absl::EndsWith(frame.path, ".apk");
  if (version == 10 || (version == 9 && !in_apk)) return {in_elf, linked};

  if (!can_add) return {};
  const uint64_t offset = frame.offset.value_or(0);
  const PcReading in_mapping{kMappedFileOffset, offset + pc};
  // Android 9 looks for the ELF header only at the mapping's start. Finding none, as when a
  // read-only segment comes first, it adds the mapping's offset in the APK.
  if (version == 9 && offset != 0 && pc >= offset) {
    return {{kMappedFileOffset, pc}, in_mapping, linked};
  }
  if (in_apk) return {in_mapping, linked};
  // Before 9 it adds the address of a segment that starts exactly where the mapping does, if any.
  // Those of ART's compiler always do, and lld's by default do not.
  if (offset == 0) return {linked, in_elf};
  if (pc < offset) return {in_mapping};
  if (absl::EndsWith(frame.path, ".oat") || absl::EndsWith(frame.path, ".odex")) return {linked};
  return {in_mapping, linked};
}

}  // namespace

std::vector<PcReading> PcReadings(const NativeFrame& frame, std::optional<int> android_version,
                                  Architecture architecture) {
  using enum PcReading::Kind;
  if (frame.backing == Backing::kNone || frame.pc_kind == PcKind::kAbsolute) return {};
  if (frame.backing == Backing::kExtractedDex) return {{kExtractedDexOffset, frame.pc}};
  const uint64_t pc = frame.pc & CodeAddressMask(architecture);
  if (frame.pc_kind == PcKind::kVirtualAddress) return {{kVirtualAddress, pc}};

  const auto is = [&](absl::string_view suffix) { return absl::EndsWith(frame.path, suffix); };
  const uint64_t offset = frame.offset.value_or(0);
  const bool can_add = offset <= UINT64_MAX - frame.pc && (frame.offset || !frame.cut_short);
  // Only an ELF file has a soname or a build ID, and only Android 10 and later print them.
  const bool named = !frame.member.empty() || !frame.build_id.empty();
  const bool only_bytecode = !named && (is(".jar") || is(".vdex") || is(".dex"));

  std::vector<PcReading> readings;
  if (!only_bytecode) {
    for (const int version : {11, 10, 9, 8}) {
      if (android_version ? std::clamp(*android_version, 8, 11) != version
                          : named && version < 10) {
        continue;
      }
      for (const PcReading& reading : NativeReadings(frame, version, pc, can_add)) {
        if (std::ranges::count(readings, reading) == 0) readings.push_back(reading);
      }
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
