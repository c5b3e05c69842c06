// What a frame's pc means, which changed with Android 9 and again with 11.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/base/architecture.h"
#include "core/crash/report.h"

namespace telesym::crash {

struct PcReading {
  enum class Kind : uint8_t {
    // An address as linked: Android 11 and later, sanitizers, Flutter and Unity.
    kVirtualAddress,
    // An offset in the ELF file, even one inside an APK: Android 9 and 10.
    kElfOffset,
    // An offset in the file at `path`, so in the APK if it is one: Android 8.1 and earlier, whose
    // pc is relative to the mapping.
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

// The readings to try, best first; none for a frame with no file. A known version gives one native
// reading. Otherwise, test each against the code's ranges and the frame's `symbol+N`.
//
// For the first two kinds, the ELF file in an APK is the member that holds the frame's `offset`.
std::vector<PcReading> PcReadings(const NativeFrame& frame, std::optional<int> android_version,
                                  Architecture architecture);

}  // namespace telesym::crash
