#include "core/elf/symbol_table.h"

#include "core/base/byte_reader.h"

namespace telesym::elf {
namespace {

// ElfFile leaves out the null section 0.
const Section* SectionAt(const ElfFile& file, size_t index) {
  return index - 1 < file.sections().size() ? &file.sections()[index - 1] : nullptr;
}

}  // namespace

SymbolTable::SymbolTable(const ElfFile& file, const Section& table)
    : file_(file),
      entries_(elf_getdata(elf_getscn(file.handle(), table.index), nullptr)),
      size_(table.data.size() / gelf_fsize(file.handle(), ELF_T_SYM, 1, EV_CURRENT)) {
  if (const Section* names = SectionAt(file, table.link)) names_ = names->data;
  for (const Section& section : file.sections()) {
    if (section.type == SHT_SYMTAB_SHNDX && section.link == table.index) {
      wide_section_indexes_ = elf_getdata(elf_getscn(file.handle(), section.index), nullptr);
    }
  }
}

std::optional<SymbolTable::Entry> SymbolTable::At(size_t index) const {
  GElf_Sym symbol;
  Elf32_Word section = 0;
  if (index >= size_ ||
      gelf_getsymshndx(entries_, wide_section_indexes_, index, &symbol, &section) == nullptr) {
    return std::nullopt;
  }
  const std::optional<absl::string_view> name = StringAt(names_, symbol.st_name);
  if (!name) return std::nullopt;
  if (symbol.st_shndx != SHN_XINDEX)
    section = symbol.st_shndx < SHN_LORESERVE ? symbol.st_shndx : 0;
  return Entry{*name,
               symbol.st_value,
               symbol.st_size,
               static_cast<uint8_t>(GELF_ST_TYPE(symbol.st_info)),
               static_cast<uint8_t>(GELF_ST_BIND(symbol.st_info)),
               SectionAt(file_, section)};
}

}  // namespace telesym::elf
