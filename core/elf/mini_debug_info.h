// MiniDebugInfo: a small debug file that a stripped binary carries, xz-compressed, in a section.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "core/elf/elf_file.h"

namespace telesym::elf {

struct MiniDebugInfo {
  std::vector<uint8_t> bytes;
  ElfFile file;  // Reads `bytes`.
};

// Null if `binary` has none.
absl::StatusOr<std::unique_ptr<MiniDebugInfo>> ReadMiniDebugInfo(const ElfFile& binary);

}  // namespace telesym::elf
