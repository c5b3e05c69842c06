// Reads .symtab and .dynsym into an index.
#pragma once

#include "absl/status/status.h"
#include "core/elf/elf_file.h"
#include "core/elf/symbol_table.h"
#include "core/index/builder.h"

namespace telesym::elf {

// Adds the symbols that name code. On damage it adds those that are sound and returns the cause.
// `omitted` has symbols that `table` leaves out, at which one with no size must end too.
absl::Status AddSymbols(const ElfFile& file, const SymbolTable& table, IndexBuilder& builder,
                        const std::optional<SymbolTable>& omitted = std::nullopt);

// The address of _stext, if the file is a kernel with a symbol table.
std::optional<uint64_t> FindKernelStext(const ElfFile& file);

}  // namespace telesym::elf
