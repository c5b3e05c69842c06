#include "core/elf/dynamic.h"

#include <elf.h>

#include <algorithm>
#include <climits>

#include "absl/container/flat_hash_map.h"
#include "core/base/byte_reader.h"

namespace telesym::elf {
namespace {

// From `address` to the end of the segment that holds it.
Bytes BytesFrom(const ElfFile& file, uint64_t address) {
  for (const LoadSegment& load : file.segments()) {
    const uint64_t into = address - load.address;
    if (address < load.address || into >= load.file_size) continue;
    return Slice(file.bytes(), load.offset + into, load.file_size - into).value_or(Bytes());
  }
  return {};
}

// Nothing states the number of symbols, but the chain that starts last ends at the last one.
uint64_t CountByGnuHash(ByteReader table, int word) {
  const uint32_t bucket_count = table.U32();
  const uint32_t first_hashed = table.U32();
  const uint64_t bloom_words = table.U32();
  table.Skip(4 + bloom_words * word);
  uint64_t last = 0;
  for (uint32_t i = 0; i < bucket_count && table.ok(); ++i) {
    last = std::max<uint64_t>(last, table.U32());
  }
  if (last < first_hashed) return first_hashed;
  table.Skip((last - first_hashed) * 4);
  while (table.ok() && (table.U32() & 1) == 0) ++last;
  return table.ok() ? last + 1 : 0;
}

uint64_t CountByHash(ByteReader table) {
  table.Skip(4);  // The number of buckets.
  return table.U32();
}

int WordSize(const ElfFile& file) { return file.is_64_bit() ? 8 : 4; }

absl::flat_hash_map<uint64_t, uint64_t> ValuesByTag(const ElfFile& file) {
  const int word = WordSize(file);
  absl::flat_hash_map<uint64_t, uint64_t> values;
  ByteReader reader(file.dynamic_segment(), file.order());
  while (const uint64_t tag = reader.Unsigned(word)) values.try_emplace(tag, reader.Unsigned(word));
  return values;
}

}  // namespace

absl::string_view FindSoname(const ElfFile& file) {
  absl::flat_hash_map<uint64_t, uint64_t> values = ValuesByTag(file);
  if (!values.contains(DT_SONAME) || !values.contains(DT_STRTAB)) return {};
  ByteReader names(BytesFrom(file, values[DT_STRTAB]), file.order());
  names.Skip(values[DT_SONAME]);
  const absl::string_view name = names.CString();
  return name.size() <= NAME_MAX ? name : absl::string_view();
}

std::optional<DynamicSymbols> FindDynamicSymbols(const ElfFile& file) {
  const int word = WordSize(file);
  absl::flat_hash_map<uint64_t, uint64_t> values = ValuesByTag(file);
  const auto table = [&](uint64_t tag) {
    return values.contains(tag) ? BytesFrom(file, values[tag]) : Bytes();
  };
  const uint64_t count = values.contains(DT_GNU_HASH)
                             ? CountByGnuHash(ByteReader(table(DT_GNU_HASH), file.order()), word)
                             : CountByHash(ByteReader(table(DT_HASH), file.order()));
  const size_t entry_size = file.is_64_bit() ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
  const std::optional<Bytes> entries = Slice(table(DT_SYMTAB), 0, count * entry_size);
  const std::optional<Bytes> names = Slice(table(DT_STRTAB), 0, values[DT_STRSZ]);
  if (count == 0 || !entries || !names) return std::nullopt;
  return DynamicSymbols{*entries, *names};
}

}  // namespace telesym::elf
