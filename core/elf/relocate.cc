#include "core/elf/relocate.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/strings/str_format.h"
#include "core/base/byte_reader.h"
#include "core/elf/symbol_table.h"

namespace telesym::elf {
namespace {

// A type that stores a symbol's value plus an addend in `size` bytes.
struct AbsoluteType {
  Architecture architecture;
  uint32_t type;
  size_t size;
};

constexpr auto kAbsoluteTypes = std::to_array<AbsoluteType>({
    {Architecture::kX86_64, R_X86_64_32, 4},
    {Architecture::kX86_64, R_X86_64_64, 8},
    {Architecture::kArm64, R_AARCH64_ABS32, 4},
    {Architecture::kArm64, R_AARCH64_ABS64, 8},
    {Architecture::kX86, R_386_32, 4},
    {Architecture::kArm, R_ARM_ABS32, 4},
});

void Store(uint64_t value, std::endian order, std::span<uint8_t> out) {
  std::memcpy(out.data(), &value, out.size());
  if (order == std::endian::big) std::ranges::reverse(out);
}

absl::Status Apply(const ElfFile& file, const Section& relocations, std::span<uint8_t> contents) {
  const std::optional<SymbolTable> symbols = SymbolTable::Find(file, SHT_SYMTAB);
  if (!symbols || symbols->section_index() != relocations.link) {
    return absl::DataLossError("has relocations but no symbol table");
  }
  const bool has_addends = relocations.type == SHT_RELA;
  if (!has_addends && relocations.type != SHT_REL) {
    return absl::DataLossError("has relocations in an unknown format");
  }
  const int word = file.is_64_bit() ? 8 : 4;
  const int type_bits = file.is_64_bit() ? 32 : 8;
  for (ByteReader reader(relocations.data, file.order()); !reader.AtEnd();) {
    const uint64_t offset = reader.Unsigned(word);
    const uint64_t info = reader.Unsigned(word);
    uint64_t value = has_addends ? reader.Unsigned(word) : 0;
    if (!reader.ok()) return absl::DataLossError("has relocations that are cut short");
    const uint64_t type = info & ((uint64_t{1} << type_bits) - 1);
    if (type == 0) continue;  // R_*_NONE.
    const auto* known = std::ranges::find_if(kAbsoluteTypes, [&](const AbsoluteType& t) {
      return t.architecture == file.architecture() && t.type == type;
    });
    if (known == kAbsoluteTypes.end()) {
      return absl::UnimplementedError(
          absl::StrFormat("has a relocation of type %d, which is not supported for %s", type,
                          ArchitectureName(file.architecture())));
    }
    const std::optional<SymbolTable::Entry> symbol = symbols->At(info >> type_bits);
    const std::optional<Bytes> field = Slice(contents, offset, known->size);
    if (!symbol || !field) return absl::DataLossError("has a corrupt relocation");
    if (!has_addends) value = ByteReader(*field, file.order()).Unsigned(known->size);
    value += symbol->value + (symbol->in_module_code ? kRelocationBias : 0);
    Store(value, file.order(), contents.subspan(offset, known->size));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Relocate(const ElfFile& file, const Section& section, std::span<uint8_t> contents) {
  const auto relocations = std::ranges::find_if(file.sections(), [&](const Section& s) {
    return s.info == section.index &&
           (s.type == SHT_RELA || s.type == SHT_REL || (s.flags & SHF_INFO_LINK) != 0);
  });
  return relocations == file.sections().end() ? absl::OkStatus()
                                              : Apply(file, *relocations, contents);
}

}  // namespace telesym::elf
