// Reads .symtab and .dynsym into an index.
#pragma once

#include "absl/status/status.h"
#include "core/elf/elf_file.h"
#include "core/index/builder.h"

namespace telesym::elf {

// The file's SHT_SYMTAB or SHT_DYNSYM section; null if it has none with bytes.
const Section* FindSymbolTable(const ElfFile& file, uint32_t type);

// Adds the symbols that name code. On damage it adds those that are sound and returns the cause.
absl::Status AddSymbols(const ElfFile& file, const Section& table, IndexBuilder& builder);

}  // namespace telesym::elf
