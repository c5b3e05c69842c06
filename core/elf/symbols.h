// Reads .symtab and .dynsym into an index.
#pragma once

#include "absl/status/status.h"
#include "core/elf/elf_file.h"
#include "core/elf/symbol_table.h"
#include "core/index/builder.h"

namespace telesym::elf {

// Adds the symbols that name code. On damage it adds those that are sound and returns the cause.
absl::Status AddSymbols(const ElfFile& file, const SymbolTable& table, IndexBuilder& builder);

}  // namespace telesym::elf
