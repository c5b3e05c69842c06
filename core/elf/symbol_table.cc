#include "core/elf/symbol_table.h"

#include <algorithm>

#include "core/base/byte_reader.h"
#include "core/elf/dynamic.h"

namespace telesym::elf {
namespace {

// ElfFile leaves out the null section 0.
const Section* SectionAt(const ElfFile& file, size_t index) {
  return index - 1 < file.sections().size() ? &file.sections()[index - 1] : nullptr;
}

}  // namespace

SymbolTable::SymbolTable(const ElfFile& file, uint32_t type, Bytes entries)
    : file_(file),
      dynamic_(type == SHT_DYNSYM),
      size_(entries.size() / gelf_fsize(file.handle(), ELF_T_SYM, 1, EV_CURRENT)) {}

std::optional<SymbolTable> SymbolTable::Find(const ElfFile& file, uint32_t type) {
  if (file.sections().empty() && type == SHT_DYNSYM) {
    const std::optional<DynamicSymbols> found = FindDynamicSymbols(file);
    if (!found) return std::nullopt;
    SymbolTable table(file, type, found->entries);
    table.entries_ =
        elf_getdata_rawchunk(file.handle(), found->entries.data() - file.bytes().data(),
                             found->entries.size(), ELF_T_SYM);
    table.names_ = found->names;
    return table;
  }
  const auto own = std::ranges::find(file.sections(), type, &Section::type);
  if (own == file.sections().end() || own->data.empty()) return std::nullopt;
  const auto data_of = [&](const Section& section) {
    return elf_getdata(elf_getscn(file.handle(), section.index), nullptr);
  };
  SymbolTable table(file, type, own->data);
  table.section_index_ = own->index;
  table.entries_ = data_of(*own);
  if (const Section* names = SectionAt(file, own->link)) table.names_ = names->data;
  for (const Section& section : file.sections()) {
    if (section.type == SHT_SYMTAB_SHNDX && section.link == own->index) {
      table.wide_section_indexes_ = data_of(section);
    }
  }
  return table;
}

AddressRange SymbolTable::CodeAround(uint64_t address, size_t section_index) const {
  if (const Section* section = SectionAt(file_, section_index)) {
    return section->IsCode() ? section->range : AddressRange();
  }
  if (section_index == SHN_UNDEF || !file_.sections().empty()) return {};
  for (const LoadSegment& load : file_.segments()) {
    const AddressRange range = {load.address, load.address + load.file_size};
    if (load.executable && range.Contains(address)) return range;
  }
  return {};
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
  if (symbol.st_shndx != SHN_XINDEX) {
    section = symbol.st_shndx < SHN_LORESERVE ? symbol.st_shndx : SHN_UNDEF;
  }
  const Section* holder = SectionAt(file_, section);
  const bool in_module_code =
      file_.kind() == ElfFile::Kind::kModule && holder != nullptr && holder->IsCode();
  if (in_module_code) symbol.st_value += holder->range.start;
  return Entry{*name,
               symbol.st_value,
               symbol.st_size,
               static_cast<uint8_t>(GELF_ST_TYPE(symbol.st_info)),
               static_cast<uint8_t>(GELF_ST_BIND(symbol.st_info)),
               CodeAround(symbol.st_value, section),
               in_module_code};
}

}  // namespace telesym::elf
