// Abbreviation tables, compiled into steps that read what symbolization needs and jump the rest.
#pragma once

#include <dwarf.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/dwarf/form.h"

namespace telesym::dwarf {

// The attributes that are read.
enum Attribute : uint8_t {
  kSibling,
  kName,
  kLinkageName,
  kOrigin,  // DW_AT_abstract_origin or DW_AT_specification.
  kLowPc,
  kHighPc,
  kRanges,
  kDeclFile,
  kDeclLine,
  kCallFile,
  kCallLine,
  kCallColumn,
  kLanguage,
  kCompDir,
  kStmtList,
  kStrOffsetsBase,
  kAddrBase,
  kRnglistsBase,
  kRangesBase,
  kDwoName,
  kDwoId,
  kIgnored,
};

// What an entry is to symbolization.
enum class Role : uint8_t {
  kOther,   // Its children may matter.
  kOpaque,  // Neither it nor its children matter.
  kUnit,
  kNamespace,
  kClass,  // Also a struct or a union.
  kEnumeration,
  kFunction,
  kInlinedCall,
};

// The attributes of one debugging information entry.
class Die {
 public:
  // Nothing if the entry could not be read.
  std::optional<Role> role() const { return role_; }
  void set_role(Role role) { role_ = role; }

  Value operator[](Attribute attribute) const {
    return (present_ >> attribute & 1) != 0 ? Value{numbers_[attribute], forms_[attribute]}
                                            : Value{};
  }
  void Set(Attribute attribute, Value value) {
    present_ |= 1U << attribute;
    numbers_[attribute] = value.number;
    forms_[attribute] = value.form;
  }

 private:
  std::optional<Role> role_;
  // Only the elements that `present_` names are set, so a Die costs nothing to make.
  uint32_t present_ = 0;
  std::array<uint64_t, kIgnored + 1> numbers_;
  std::array<uint16_t, kIgnored + 1> forms_;
};

struct Abbreviation {
  Role role;
  bool has_children;
  bool has_code;  // It has DW_AT_low_pc or DW_AT_ranges.
  bool has_sibling;
  bool is_plain;         // It has a fixed size, and neither code nor children.
  bool ends_in_sibling;  // It has a fixed size, and its last attribute is a DW_FORM_ref4 sibling.
  int16_t fixed_size;    // Of all its attributes, or kVariableSize.
  uint32_t first_step;
  uint32_t step_count;
};

class Abbreviations {
 public:
  // Parses the table at the reader's position. `order` is that of the entries that it describes.
  static absl::StatusOr<Abbreviations> Parse(ByteReader reader, Encoding encoding,
                                             std::endian order);

  // Null if there is no such code.
  const Abbreviation* Find(uint64_t code) const {
    if (code - 1 < consecutive_) [[likely]] {
      return &entries_[code - 1];
    }
    const auto entry = by_code_.find(code);
    return entry == by_code_.end() ? nullptr : &entries_[entry->second];
  }

  // Each takes a reader just past an entry's code, and leaves it at the next entry.
  Die Read(const Abbreviation& abbreviation, ByteReader& reader) const;
  void Skip(const Abbreviation& abbreviation, ByteReader& reader) const {
    if (abbreviation.fixed_size != kVariableSize) return reader.Skip(abbreviation.fixed_size);
    for (const Step& step : StepsOf(abbreviation)) {
      reader.Skip(step.skip);
      if (step.size != kVariableSize) {
        reader.Skip(step.size);
      } else {
        ReadValue(reader, step.form, encoding_);
      }
    }
  }

  size_t size() const { return entries_.size(); }

 private:
  // Jump `skip` bytes, then read one value.
  struct Step {
    int64_t constant;  // The value of a form that takes no bytes; otherwise 0.
    uint16_t skip;
    uint16_t form;
    int8_t size;
    Attribute attribute;
  };

  Abbreviations(Encoding encoding, std::endian order) : encoding_(encoding), order_(order) {}
  Abbreviation ParseEntry(ByteReader& reader, const FormSizes& sizes);
  std::span<const Step> StepsOf(const Abbreviation& abbreviation) const {
    return {steps_.data() + abbreviation.first_step, abbreviation.step_count};
  }

  Encoding encoding_;
  std::endian order_;
  std::vector<Abbreviation> entries_;
  std::vector<Step> steps_;
  // Compilers number entries 1, 2, 3; only those that break the run go in the map.
  size_t consecutive_ = 0;
  absl::flat_hash_map<uint64_t, uint32_t> by_code_;
};

// Whether test(name, form) holds for an attribute anywhere in .debug_abbrev, or it is damaged.
template <typename Test>
bool MayHaveAttribute(Bytes abbrev, Test test) {
  ByteReader reader(abbrev);
  while (!reader.AtEnd()) {
    if (reader.Uleb() == 0) continue;  // The end of a table.
    reader.Uleb();                     // The tag.
    reader.U8();                       // Whether it has children.
    while (true) {
      const uint64_t name = reader.Uleb();
      const uint64_t form = reader.Uleb();
      if (name == 0 && form == 0) break;
      if (test(name, form)) return true;
      if (form == DW_FORM_implicit_const) reader.Sleb();
    }
  }
  return !reader.ok();
}

}  // namespace telesym::dwarf
