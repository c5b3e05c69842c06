// Reads the dynamic segment as the loader does, which needs no section headers.
#pragma once

#include <optional>

#include "core/elf/elf_file.h"

namespace telesym::elf {

struct DynamicSymbols {
  Bytes entries;
  Bytes names;
};

// Nothing if PT_DYNAMIC is absent, or does not lead to a whole table.
std::optional<DynamicSymbols> FindDynamicSymbols(const ElfFile& file);

// Empty if there is none, or it is too long for a file's name.
absl::string_view FindSoname(const ElfFile& file);

}  // namespace telesym::elf
