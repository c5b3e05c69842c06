// Names PLT stubs, which no symbol table does.
#pragma once

#include "absl/functional/function_ref.h"
#include "core/elf/elf_file.h"
#include "core/elf/symbol_table.h"
#include "core/index/builder.h"

namespace telesym::elf {

// Visits each stub with its function's symbol. A stub jumps through a slot of the global offset
// table, and that slot's relocation names the function. Debug-only files have neither.
void ForEachPltStub(const ElfFile& file,
                    absl::FunctionRef<void(AddressRange, const SymbolTable::Entry&)> visit);

// Adds "puts@plt" and the like.
void AddPltStubs(const ElfFile& file, IndexBuilder& builder);

}  // namespace telesym::elf
