// Names PLT stubs, which no symbol table does.
#pragma once

#include "core/elf/elf_file.h"
#include "core/index/builder.h"

namespace telesym::elf {

// Adds "puts@plt" and the like. A stub jumps through a slot of the global offset table, and that
// slot's relocation names the function. Debug-only files have neither.
void AddPltStubs(const ElfFile& file, IndexBuilder& builder);

}  // namespace telesym::elf
