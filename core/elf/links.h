// How an ELF file names the other files that hold its debug information.
#pragma once

#include <optional>
#include <string>

#include "core/elf/elf_file.h"

namespace telesym::elf {

// The ID of the dwz file that this file refers to, or that it is. Empty if there is none.
std::string DwzId(const ElfFile& file);

// The checksum of the separate debug file that .gnu_debuglink names.
std::optional<uint32_t> DebugLink(const ElfFile& file);
// The checksum by which a debug link would name this file.
uint32_t DebugLinkChecksum(const ElfFile& file);

}  // namespace telesym::elf
