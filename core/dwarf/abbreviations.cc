#include "core/dwarf/abbreviations.h"

#include <dwarf.h>

#include <utility>

namespace telesym::dwarf {
namespace {

// Attributes may take no bytes, so without a limit a small file could cost unbounded work.
constexpr int kMaxAttributes = 256;

Role RoleOf(uint64_t tag) {
  switch (tag) {
    case DW_TAG_compile_unit:
    case DW_TAG_partial_unit:
    case DW_TAG_skeleton_unit:
    case DW_TAG_type_unit:
      return Role::kUnit;
    case DW_TAG_namespace:
      return Role::kNamespace;
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
      return Role::kClass;
    case DW_TAG_enumeration_type:
      return Role::kEnumeration;
    case DW_TAG_subprogram:
      return Role::kFunction;
    case DW_TAG_inlined_subroutine:
      return Role::kInlinedCall;
    case DW_TAG_array_type:
    case DW_TAG_subroutine_type:
    case DW_TAG_call_site:
    case DW_TAG_GNU_call_site:
    case DW_TAG_GNU_formal_parameter_pack:
    case DW_TAG_GNU_template_parameter_pack:
      return Role::kOpaque;
    default:
      return Role::kOther;
  }
}

constexpr Attribute UnitAttribute(uint64_t name) {
  switch (name) {
    case DW_AT_language:
      return kLanguage;
    case DW_AT_comp_dir:
      return kCompDir;
    case DW_AT_stmt_list:
      return kStmtList;
    case DW_AT_str_offsets_base:
      return kStrOffsetsBase;
    case DW_AT_addr_base:
    case DW_AT_GNU_addr_base:
      return kAddrBase;
    case DW_AT_rnglists_base:
      return kRnglistsBase;
    case DW_AT_dwo_name:
    case DW_AT_GNU_dwo_name:
      return kDwoName;
    case DW_AT_GNU_dwo_id:
      return kDwoId;
    case DW_AT_GNU_ranges_base:
      return kRangesBase;
    default:
      return kIgnored;
  }
}

constexpr Attribute CommonAttribute(uint64_t name) {
  switch (name) {
    case DW_AT_sibling:
      return kSibling;
    case DW_AT_name:
      return kName;
    case DW_AT_linkage_name:
    case DW_AT_MIPS_linkage_name:
      return kLinkageName;
    case DW_AT_abstract_origin:
    case DW_AT_specification:
      return kOrigin;
    case DW_AT_low_pc:
      return kLowPc;
    case DW_AT_high_pc:
      return kHighPc;
    case DW_AT_ranges:
      return kRanges;
    case DW_AT_decl_file:
      return kDeclFile;
    case DW_AT_decl_line:
      return kDeclLine;
    case DW_AT_call_file:
      return kCallFile;
    case DW_AT_call_line:
      return kCallLine;
    case DW_AT_call_column:
      return kCallColumn;
    default:
      return kIgnored;
  }
}

// A table spares the branches, which here go every way.
constexpr auto kCommonAttributes = [] {
  std::array<Attribute, 0x100> table = {};
  for (size_t name = 0; name < table.size(); ++name) table[name] = CommonAttribute(name);
  return table;
}();

Attribute AttributeOf(uint64_t name, Role role) {
  if (role == Role::kOther) return kIgnored;
  if (role == Role::kOpaque || role == Role::kEnumeration) {
    return name == DW_AT_sibling ? kSibling : kIgnored;
  }
  const Attribute common =
      name < kCommonAttributes.size() ? kCommonAttributes[name] : CommonAttribute(name);
  return role == Role::kUnit && common == kIgnored ? UnitAttribute(name) : common;
}

// The lowest 0 to 8 bytes of a word.
constexpr auto kByteMasks = [] {
  std::array<uint64_t, 9> masks = {};
  for (size_t size = 1; size < masks.size(); ++size) masks[size] = masks[size - 1] << 8 | 0xff;
  return masks;
}();

}  // namespace

absl::StatusOr<Abbreviations> Abbreviations::Parse(ByteReader reader, Encoding encoding,
                                                   std::endian order) {
  Abbreviations table(encoding, order);
  const FormSizes sizes(encoding);
  while (!reader.AtEnd()) {
    const uint64_t code = reader.Uleb();
    if (code == 0) break;
    if (table.by_code_.empty() && code == table.entries_.size() + 1) {
      ++table.consecutive_;
    } else {
      table.by_code_.try_emplace(code, table.entries_.size());
    }
    table.entries_.push_back(table.ParseEntry(reader, sizes));
  }
  if (!reader.ok())
    return absl::DataLossError("its table in .debug_abbrev is cut short or corrupt");
  return table;
}

Abbreviation Abbreviations::ParseEntry(ByteReader& reader, const FormSizes& sizes) {
  Abbreviation entry = {};
  entry.role = RoleOf(reader.Uleb());
  entry.has_children = reader.U8() != 0;
  entry.first_step = steps_.size();
  uint16_t skip = 0;
  for (int count = 0;; ++count) {
    const uint64_t name = reader.Uleb();
    const auto form = static_cast<uint16_t>(reader.Uleb());
    if (name == 0 && form == 0) break;
    if (count == kMaxAttributes) reader.Fail();
    const int64_t constant =
        form == DW_FORM_implicit_const ? reader.Sleb() : int64_t{form == DW_FORM_flag_present};
    const Attribute attribute = AttributeOf(name, entry.role);
    const int size = sizes[form];
    if (entry.fixed_size != kVariableSize) {
      entry.fixed_size =
          static_cast<int16_t>(size == kVariableSize ? size : entry.fixed_size + size);
    }
    entry.has_code |= attribute == kLowPc || attribute == kRanges;
    entry.has_sibling |= attribute == kSibling;
    entry.ends_in_sibling = attribute == kSibling && form == DW_FORM_ref4;
    if (attribute == kIgnored && size != kVariableSize) {
      skip += size;
    } else {
      steps_.push_back(
          {constant, std::exchange(skip, 0), form, static_cast<int8_t>(size), attribute});
    }
  }
  if (skip != 0) steps_.push_back({0, skip, DW_FORM_implicit_const, 0, kIgnored});
  entry.step_count = steps_.size() - entry.first_step;
  const bool is_fixed = entry.fixed_size != kVariableSize;
  entry.is_plain = is_fixed && !entry.has_code && !entry.has_children;
  entry.ends_in_sibling &= is_fixed;
  return entry;
}

Die Abbreviations::Read(const Abbreviation& abbreviation, ByteReader& reader) const {
  Die die;
  for (const Step& step : StepsOf(abbreviation)) {
    reader.Skip(step.skip);
    if (step.size >= 0 && step.size <= 8 && order_ == std::endian::little &&
        reader.remaining() >= 8) [[likely]] {
      // Masking a whole word takes no branch on the size.
      const uint64_t bits = ByteReader(reader).U64() & kByteMasks[step.size];
      die.Set(step.attribute, {bits | static_cast<uint64_t>(step.constant), step.form});
      reader.Skip(step.size);
    } else if (step.form == DW_FORM_implicit_const) {
      die.Set(step.attribute, {static_cast<uint64_t>(step.constant), step.form});
    } else {
      die.Set(step.attribute, ReadValue(reader, step.form, encoding_));
    }
  }
  if (reader.ok()) die.set_role(abbreviation.role);
  return die;
}

}  // namespace telesym::dwarf
