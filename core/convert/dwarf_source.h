// The DWARF of an ELF file, joined with the supplements that it refers to.
#pragma once

#include "core/convert/source.h"
#include "core/elf/elf_file.h"

namespace telesym {

// Adds the keys of those supplements to `needs`.
void AddDwarfNeeds(const elf::ElfFile& file, FileFacts& facts);

Source::Warnings AddDwarfOf(const elf::ElfFile& file, const AddressSet& code,
                            const Siblings& siblings, IndexBuilder& builder);

}  // namespace telesym
