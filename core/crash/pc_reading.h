// What a frame's pc means, which depends on the Android version and, before 11, on the ELF file.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/base/architecture.h"
#include "core/crash/report.h"

namespace telesym::crash {

struct PcReading {
  enum class Kind : uint8_t {
    // An address as linked: Android 11 and later, sanitizers, Flutter, Unity and crash records.
    // Earlier releases too, if the executable segment is at offset 0.
    kVirtualAddress,
    // An offset in the ELF file, even one inside an APK: Android 9 and 10, for any other file.
    kElfOffset,
    // An offset in the file at `path`, so in the APK if it is one: Android 8.1 and earlier, whose
    // pc may be relative to the mapping, and APKs on Android 9.
    kMappedFileOffset,
    // An offset of bytecode in the APK, jar, vdex or DEX file at `path`.
    kBytecodeOffset,
    // An offset in the inflated DEX file `member`, or in `classes.dex` if there is no member.
    kExtractedDexOffset,
  };

  Kind kind;
  // Already inside the call, unless the frame says `return_address`.
  uint64_t address;

  bool operator==(const PcReading&) const = default;
};

// The readings to try, best first; none for a frame with no file. Android 11 and later give one
// native reading. Otherwise, test each against the code's ranges and the frame's `symbol+N`.
//
// For the first two kinds, the ELF file in an APK is the member that holds the frame's `offset`.
std::vector<PcReading> PcReadings(const NativeFrame& frame, std::optional<int> android_version,
                                  Architecture architecture);

}  // namespace telesym::crash
