// The entries of one symbol table, through libelf.
#pragma once

#include <gelf.h>

#include <optional>

#include "core/elf/elf_file.h"

namespace telesym::elf {

class SymbolTable {
 public:
  struct Entry {
    absl::string_view name;
    uint64_t value;
    uint64_t size;
    uint8_t type;
    uint8_t binding;
    const Section* section;  // Null if undefined or absolute.
  };

  // `file` must outlive the object.
  SymbolTable(const ElfFile& file, const Section& table);

  size_t size() const { return size_; }
  // Nothing if the entry or its name is damaged.
  std::optional<Entry> At(size_t index) const;

 private:
  const ElfFile& file_;
  Elf_Data* entries_;
  Elf_Data* wide_section_indexes_ = nullptr;
  Bytes names_;
  size_t size_;
};

}  // namespace telesym::elf
