// The instruction sets that telesym tells apart.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"

namespace telesym {

enum class Architecture : uint8_t { kOther, kX86, kX86_64, kArm, kArm64, kRiscv32, kRiscv64 };

// These names are stored, and shown to users.
constexpr absl::string_view ArchitectureName(Architecture architecture) {
  switch (architecture) {
    case Architecture::kX86:
      return "x86";
    case Architecture::kX86_64:
      return "x86_64";
    case Architecture::kArm:
      return "arm";
    case Architecture::kArm64:
      return "arm64";
    case Architecture::kRiscv32:
      return "riscv32";
    case Architecture::kRiscv64:
      return "riscv64";
    default:
      return "other";
  }
}

// The bits of a code address that locate it. On ARM, bit 0 only selects Thumb mode.
constexpr uint64_t CodeAddressMask(Architecture architecture) {
  return architecture == Architecture::kArm ? ~uint64_t{1} : ~uint64_t{0};
}

// How far before a return address the call surely is: the size of the shortest instruction.
constexpr uint64_t ReturnAddressStep(Architecture architecture) {
  switch (architecture) {
    case Architecture::kArm64:
      return 4;
    case Architecture::kArm:
    case Architecture::kRiscv32:
    case Architecture::kRiscv64:
      return 2;
    default:
      return 1;
  }
}

}  // namespace telesym
