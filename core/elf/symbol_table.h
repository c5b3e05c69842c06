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
    // Its executable section or, with no section headers, segment. Empty if it is not in one.
    AddressRange code;
    // It is in an executable section of a kernel module, whose address `value` includes.
    bool in_module_code;
  };

  // The file's SHT_SYMTAB or SHT_DYNSYM table, if it has one. `file` must outlive the result.
  static std::optional<SymbolTable> Find(const ElfFile& file, uint32_t type);

  bool is_dynamic() const { return dynamic_; }
  // 0 if the file has no section headers.
  size_t section_index() const { return section_index_; }
  size_t size() const { return size_; }
  size_t names_size() const { return names_.size(); }
  // Nothing if the entry or its name is damaged.
  std::optional<Entry> At(size_t index) const;

 private:
  SymbolTable(const ElfFile& file, uint32_t type, Bytes entries);
  AddressRange CodeAround(uint64_t address, size_t section_index) const;

  const ElfFile& file_;
  bool dynamic_;
  size_t size_;
  size_t section_index_ = 0;
  Elf_Data* entries_ = nullptr;
  Elf_Data* wide_section_indexes_ = nullptr;
  Bytes names_;
};

}  // namespace telesym::elf
