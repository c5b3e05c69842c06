// Applies a kernel module's relocations to its debug sections.
#pragma once

#include <span>

#include "absl/status/status.h"
#include "core/elf/elf_file.h"

namespace telesym::elf {

// Relocation adds this to every address of code. A module has code at 0, which in DWARF marks
// discarded code and ends a range list.
inline constexpr uint64_t kRelocationBias = 0x1000'0000;

// `contents` is an inflated copy of `section`. After a failure it must not be read.
absl::Status Relocate(const ElfFile& file, const Section& section, std::span<uint8_t> contents);

}  // namespace telesym::elf
