// Finds the dynamic symbols as the loader does, for files that have no section headers.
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

}  // namespace telesym::elf
