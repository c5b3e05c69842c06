#include "core/elf/plt.h"

#include <bit>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/byte_reader.h"

namespace telesym::elf {
namespace {

struct Stub {
  uint64_t slot;
  uint64_t size;
};

// Each decoder reads the code at `address`, and gives the stub that starts there, if one does.

std::optional<Stub> DecodeX86(ByteReader code, uint64_t address, const ElfFile& file) {
  const uint64_t origin = code.offset();
  ByteReader peek = code;
  const bool has_endbr = (peek.U32() | 0x01000000) == 0xfb1e0ff3;
  if (has_endbr) code = peek;
  uint8_t opcode = code.U8();
  if (opcode == 0x41 && code.U8() == 0xbb) {  // mold: mov $index, %r11d.
    code.Skip(4);
    opcode = code.U8();
  }
  if (opcode == 0xf2) opcode = code.U8();  // bnd
  const uint8_t mode = code.U8();
  const auto displacement = static_cast<int32_t>(code.U32());
  if (opcode != 0xff || !code.ok()) return std::nullopt;
  const uint64_t length = code.offset() - origin;
  const bool lazy = code.U8() == 0x68;  // push $index
  const uint64_t size = lazy || length > 8 ? 16 : 8;
  if (file.architecture() == Architecture::kX86_64) {
    return mode == 0x25 ? std::optional(Stub{address + length + displacement, size}) : std::nullopt;
  }
  if (mode == 0x25) return Stub{static_cast<uint32_t>(displacement), size};
  // Position-independent: %ebx holds the start of the table.
  const Section* table = file.FindSection(".got.plt");
  if (table == nullptr) table = file.FindSection(".got");
  if (mode != 0xa3 || table == nullptr) return std::nullopt;
  return Stub{static_cast<uint32_t>(table->range.start + displacement), size};
}

// [bti c]; adrp x16, page; ldr x17, [x16, offset]; add; [autia1716]; br x17; [nop]...
std::optional<Stub> DecodeArm64(ByteReader code, uint64_t address) {
  const uint64_t origin = code.offset();
  uint32_t adrp = code.U32();
  if (adrp == 0xd503245f) {
    adrp = code.U32();
    address += 4;
  }
  const uint32_t ldr = code.U32();
  if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211) return std::nullopt;
  const uint32_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
  const int64_t distance = int64_t{static_cast<int32_t>(pages << 11)} * 2;
  code.Skip(4);
  if (code.U32() != 0xd61f0220) code.Skip(4);
  return Stub{(address & ~uint64_t{0xfff}) + distance + (ldr >> 10 & 0xfff) * 8,
              code.offset() - origin};
}

// add ip, pc, #a; add ip, ip, #b (once or twice); ldr pc, [ip, #c]!
std::optional<Stub> DecodeArm(ByteReader code, uint64_t address) {
  const auto immediate = [](uint32_t add) {
    return std::rotr(add & 0xff, static_cast<int>(add >> 8 & 0xf) * 2);
  };
  const uint64_t origin = code.offset();
  uint32_t word = code.U32();
  if ((word & 0xfffff000) != 0xe28fc000) return std::nullopt;
  uint32_t slot = address + 8 + immediate(word);
  for (word = code.U32(); (word & 0xfffff000) == 0xe28cc000; word = code.U32()) {
    slot += immediate(word);
  }
  if ((word & 0xfffff000) != 0xe5bcf000) return std::nullopt;
  return Stub{slot + (word & 0xfff), code.offset() - origin};
}

// auipc t3, high; ld or lw t3, low(t3); jalr t1, t3; nop
std::optional<Stub> DecodeRiscv(ByteReader code, uint64_t address) {
  const uint32_t auipc = code.U32();
  const uint32_t load = code.U32();
  if ((auipc & 0xfff) != 0xe17 || (load & 0xfefff) != 0xe2e03) return std::nullopt;
  return Stub{
      address + static_cast<int32_t>(auipc & 0xfffff000) + (static_cast<int32_t>(load) >> 20), 16};
}

std::optional<Stub> Decode(const ElfFile& file, const ByteReader& code, uint64_t address) {
  switch (file.architecture()) {
    case Architecture::kX86:
    case Architecture::kX86_64:
      return address % 8 == 0 ? DecodeX86(code, address, file) : std::nullopt;
    case Architecture::kArm:
      return DecodeArm(code, address);
    case Architecture::kArm64:
      return DecodeArm64(code, address);
    case Architecture::kRiscv32:
    case Architecture::kRiscv64:
      return DecodeRiscv(code, address);
    default:
      return std::nullopt;
  }
}

// The symbol that each relocated slot is bound to.
absl::flat_hash_map<uint64_t, uint64_t> SymbolsBySlot(const ElfFile& file,
                                                      const SymbolTable& table) {
  absl::flat_hash_map<uint64_t, uint64_t> symbols;
  const int word = file.is_64_bit() ? 8 : 4;
  for (const Section& section : file.sections()) {
    if ((section.type != SHT_RELA && section.type != SHT_REL) ||
        section.link != table.section_index()) {
      continue;
    }
    for (ByteReader reader(section.data, file.order()); !reader.AtEnd();) {
      const uint64_t slot = reader.Unsigned(word);
      const uint64_t symbol = reader.Unsigned(word) >> (word == 8 ? 32 : 8);
      if (section.type == SHT_RELA) reader.Skip(word);
      if (symbol != 0) symbols.try_emplace(slot, symbol);
    }
  }
  return symbols;
}

}  // namespace

void ForEachPltStub(const ElfFile& file,
                    absl::FunctionRef<void(AddressRange, const SymbolTable::Entry&)> visit) {
  const std::optional<SymbolTable> table = SymbolTable::Find(file, SHT_DYNSYM);
  if (!table) return;
  const auto by_slot = SymbolsBySlot(file, *table);
  for (const Section& section : file.sections()) {
    if (!section.IsCode() || !absl::StartsWith(section.name, ".plt")) continue;
    // These instruction sets are little-endian even where data is not.
    for (ByteReader code(section.data); !code.AtEnd();) {
      const uint64_t address = section.range.start + code.offset();
      const std::optional<Stub> stub = Decode(file, code, address);
      const auto bound = stub ? by_slot.find(stub->slot) : by_slot.end();
      const auto symbol = bound != by_slot.end() ? table->At(bound->second) : std::nullopt;
      if (symbol && !symbol->name.empty()) visit({address, address + stub->size}, *symbol);
      code.Skip(symbol ? stub->size : 4);
    }
  }
}

void AddPltStubs(const ElfFile& file, IndexBuilder& builder) {
  ForEachPltStub(file, [&](AddressRange stub, const SymbolTable::Entry& symbol) {
    builder.AddSymbol({absl::StrCat(symbol.name, "@plt"), stub});
  });
}

}  // namespace telesym::elf
