#include "core/dwarf/package_index.h"

#include <dwarf.h>

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace telesym::dwarf {
namespace {

struct Column {
  uint32_t id;
  Bytes Sections::* section;
};

// Version 2 gives the last ID to macros.
constexpr auto kColumns = std::to_array<Column>({
    {DW_SECT_INFO, &Sections::info},
    {DW_SECT_ABBREV, &Sections::abbrev},
    {DW_SECT_STR_OFFSETS, &Sections::str_offsets},
    {DW_SECT_RNGLISTS, &Sections::rnglists},
});
constexpr uint64_t kMaxColumns = 16;

}  // namespace

absl::StatusOr<PackageIndex> PackageIndex::Parse(Bytes index, std::endian order) {
  const auto corrupt = [] {
    return absl::DataLossError(".debug_cu_index is cut short or corrupt");
  };
  ByteReader reader(index, order);
  // Version 5 has two bytes of version and two of padding.
  const uint32_t version = reader.U32() == 2 ? 2 : ByteReader(index, order).U16();
  const uint64_t column_count = reader.U32();
  const uint64_t unit_count = reader.U32();
  const uint64_t slot_count = reader.U32();
  if (reader.ok() && version != 2 && version != 5) {
    return absl::DataLossError(
        absl::StrCat(".debug_cu_index has version ", version, ", not 2 or 5"));
  }
  if (column_count > kMaxColumns) return corrupt();
  ByteReader ids(reader.Take(slot_count * 8), order);
  ByteReader rows(reader.Take(slot_count * 4), order);
  const Bytes columns = reader.Take(column_count * 4);
  const Bytes offsets = reader.Take(unit_count * columns.size());
  const Bytes sizes = reader.Take(unit_count * columns.size());
  if (!reader.ok()) return corrupt();

  PackageIndex parsed;
  while (!ids.AtEnd()) {
    const uint64_t id = ids.U64();
    const uint64_t row = rows.U32();
    if (row == 0) continue;  // An empty slot.
    if (row > unit_count) return corrupt();
    ByteReader row_offsets(offsets.subspan((row - 1) * columns.size()), order);
    ByteReader row_sizes(sizes.subspan((row - 1) * columns.size()), order);
    auto& extents = parsed.units_[id];
    for (ByteReader names(columns, order); !names.AtEnd();) {
      const Extent extent = {row_offsets.U32(), row_sizes.U32()};
      const auto* column = std::ranges::find(kColumns, names.U32(), &Column::id);
      if (column == kColumns.end() || (version == 2 && column->id == DW_SECT_RNGLISTS)) continue;
      extents[column - kColumns.begin()] = extent;
    }
  }
  return parsed;
}

std::vector<uint64_t> PackageIndex::SortedIds() const {
  std::vector<uint64_t> ids;
  ids.reserve(units_.size());
  for (const auto& [id, extents] : units_) ids.push_back(id);
  return ids;
}

absl::StatusOr<Sections> PackageIndex::SectionsOf(uint64_t id, const Sections& package) const {
  Sections own = package;
  const auto& extents = units_.at(id);
  for (size_t i = 0; i < kColumns.size(); ++i) {
    Bytes& section = own.*kColumns[i].section;
    const std::optional<Bytes> part = Slice(section, extents[i].offset, extents[i].size);
    if (!part) return absl::DataLossError("the package's index leads outside its sections");
    section = *part;
  }
  return own;
}

}  // namespace telesym::dwarf
