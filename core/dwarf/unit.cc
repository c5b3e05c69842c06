#include "core/dwarf/unit.h"

#include <dwarf.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "core/base/status_macros.h"

namespace telesym::dwarf {

std::unique_lock<std::mutex> DebugInfo::FindUnits() {
  std::unique_lock lock(units_mutex_);
  if (std::exchange(found_units_, true) || sections_.info_stream != nullptr) return lock;
  UnitWalker walker(sections_);
  while (const std::optional<UnitHeader> header = walker.Next()) headers_.push_back(*header);
  status_ = walker.status();
  return lock;
}

Unit* DebugInfo::UnitHolding(uint64_t offset) {
  const std::unique_lock lock = FindUnits();
  const auto header = std::ranges::upper_bound(headers_, offset, {}, &UnitHeader::end);
  if (header == headers_.end() || offset < header->first_die) return nullptr;
  const auto [entry, added] = open_units_.try_emplace(header->offset);
  if (added) entry->second = Unit::Open(*this, *header).value_or(nullptr);
  return entry->second.get();
}

absl::StatusOr<std::shared_ptr<const Abbreviations>> DebugInfo::AbbreviationsOf(
    const UnitHeader& header) {
  const Encoding encoding = header.encoding;
  const std::tuple key(header.abbreviations_offset, encoding.version, encoding.address_size,
                       encoding.offset_size);
  std::unique_lock lock(tables_mutex_);
  if (const auto entry = recent_tables_.find(key); entry != recent_tables_.end()) {
    return entry->second;
  }
  lock.unlock();
  ASSIGN_OR_RETURN(
      Abbreviations table,
      Abbreviations::Parse(sections_.ReaderAt(sections_.abbrev, header.abbreviations_offset),
                           encoding, sections_.order));
  lock.lock();
  // Most tables serve one unit, so keeping them all would waste memory.
  constexpr size_t kMaxRecentAbbreviations = 20'000;
  if (recent_abbreviations_ > kMaxRecentAbbreviations) {
    recent_tables_.clear();
    recent_abbreviations_ = 0;
  }
  recent_abbreviations_ += table.size() + 1;
  return recent_tables_[key] = std::make_shared<const Abbreviations>(std::move(table));
}

Unit::Unit(DebugInfo& file, const UnitHeader& header,
           std::shared_ptr<const Abbreviations> abbreviations)
    : file_(file),
      sections_(file.sections()),
      header_(header),
      abbreviations_(std::move(abbreviations)),
      root_{} {}

absl::StatusOr<std::unique_ptr<Unit>> Unit::Open(DebugInfo& file, const UnitHeader& header,
                                                 const Unit* skeleton) {
  const Encoding encoding = header.encoding;
  if (encoding.version < 2 || encoding.version > 5) {
    return absl::DataLossError(absl::StrFormat("its version, %d, is not 2 to 5", encoding.version));
  }
  if (encoding.address_size != 4 && encoding.address_size != 8) {
    return absl::DataLossError(
        absl::StrFormat("its address size, %d, is not 4 or 8", encoding.address_size));
  }
  ASSIGN_OR_RETURN(auto abbreviations, file.AbbreviationsOf(header));
  std::unique_ptr<Unit> unit(new Unit(file, header, std::move(abbreviations)));
  unit->root_ = unit->DieAt(header.first_die);
  if (unit->root_.role() != Role::kUnit)
    return absl::DataLossError("its first entry is not a unit");
  if (file.sections().is_split) unit->SetSplitBases();
  if (skeleton != nullptr) unit->linked_ = skeleton;
  unit->base_address_ = unit->Address(unit->linked().root_[kLowPc]).value_or(0);
  return unit;
}

// A split unit has its tables to itself, so their entries start right after any header.
void Unit::SetSplitBases() {
  const Encoding encoding = header_.encoding;
  const uint64_t length_size = encoding.offset_size == 8 ? 12 : 4;
  root_.Set(kStrOffsetsBase, {encoding.version >= 5 ? length_size + 4 : 0, DW_FORM_sec_offset});
  root_.Set(kRnglistsBase, {length_size + 8, DW_FORM_sec_offset});
}

bool Unit::HasChildren() const {
  ByteReader reader = ReaderAt(header_.first_die);
  const Abbreviation* root = abbreviations_->Find(reader.Uleb());
  abbreviations_->Skip(*root, reader);
  return root->has_children && reader.Uleb() != 0;
}

Die Unit::DieAt(uint64_t offset) const {
  ByteReader reader = ReaderAt(offset);
  const Abbreviation* abbreviation = abbreviations_->Find(reader.Uleb());
  return abbreviation == nullptr ? Die{} : abbreviations_->Read(*abbreviation, reader);
}

// Entry `index` of the table that the root entry's attribute `base` points at.
std::optional<uint64_t> Unit::TableEntry(Bytes section, Attribute base, uint64_t index,
                                         int size) const {
  if (!root_[base] || index > section.size()) return std::nullopt;
  ByteReader reader = sections_.ReaderAt(section, root_[base].number);
  reader.Skip(index * size);
  const uint64_t entry = reader.Unsigned(size);
  return reader.ok() ? std::optional(entry) : std::nullopt;
}

std::optional<absl::string_view> Unit::String(Value value) const {
  switch (value.form) {
    case DW_FORM_string:
      return StringAt(sections_.info, value.number);
    case DW_FORM_strp:
      return StringAt(sections_.str, value.number);
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
      if (file_.dwz() == nullptr) return std::nullopt;
      return StringAt(file_.dwz()->sections().str, value.number);
    case DW_FORM_line_strp:
      return StringAt(sections_.line_str, value.number);
    case DW_FORM_strx:
    case DW_FORM_strx1:
    case DW_FORM_strx2:
    case DW_FORM_strx3:
    case DW_FORM_strx4:
    case DW_FORM_GNU_str_index: {
      const auto offset = TableEntry(sections_.str_offsets, kStrOffsetsBase, value.number,
                                     header_.encoding.offset_size);
      return offset ? StringAt(sections_.str, *offset) : std::nullopt;
    }
    default:
      return std::nullopt;
  }
}

DieRef Unit::Reference(Value value) {
  const auto here = [&](uint64_t offset) {
    return offset >= header_.first_die && offset < header_.end;
  };
  switch (value.form) {
    case DW_FORM_ref1:
    case DW_FORM_ref2:
    case DW_FORM_ref4:
    case DW_FORM_ref8:
    case DW_FORM_ref_udata:
      return {here(header_.offset + value.number) ? this : nullptr, header_.offset + value.number};
    case DW_FORM_ref_addr:
      return {here(value.number) ? this : file_.UnitHolding(value.number), value.number};
    case DW_FORM_ref_sup4:
    case DW_FORM_ref_sup8:
    case DW_FORM_GNU_ref_alt:
      if (file_.dwz() == nullptr) return {};
      return {file_.dwz()->UnitHolding(value.number), value.number};
    default:
      return {};
  }
}

std::optional<uint64_t> Unit::Address(Value value) const {
  switch (value.form) {
    case DW_FORM_addr:
      return value.number;
    case DW_FORM_addrx:
    case DW_FORM_addrx1:
    case DW_FORM_addrx2:
    case DW_FORM_addrx3:
    case DW_FORM_addrx4:
    case DW_FORM_GNU_addr_index:
      return linked_->TableEntry(linked_->sections_.addr, kAddrBase, value.number,
                                 header_.encoding.address_size);
    default:
      return std::nullopt;
  }
}

}  // namespace telesym::dwarf
