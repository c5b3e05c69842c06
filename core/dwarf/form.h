// How DWARF encodes an attribute's value.
#pragma once

#include <array>
#include <cstdint>

#include "core/base/byte_reader.h"

namespace telesym::dwarf {

// What the sizes of forms depend on.
struct Encoding {
  uint8_t version = 0;
  uint8_t address_size = 0;
  uint8_t offset_size = 0;  // 4, or 8 in 64-bit DWARF.
};

// An attribute's value before it is interpreted. For DW_FORM_string, `number` is the string's
// offset in the reader. Blocks have no number.
struct Value {
  uint64_t number = 0;
  uint16_t form = 0;  // 0 if the attribute is absent.

  explicit operator bool() const { return form != 0; }
};

inline constexpr int kVariableSize = -1;

// The size of a form, or kVariableSize if it varies or the form is unknown.
int FixedSize(uint16_t form, Encoding encoding);

// FixedSize as a table.
class FormSizes {
 public:
  explicit FormSizes(Encoding encoding) : encoding_(encoding) {
    for (size_t form = 0; form < sizes_.size(); ++form)
      sizes_[form] = static_cast<int16_t>(FixedSize(form, encoding));
  }
  int operator[](uint16_t form) const {
    return form < sizes_.size() ? sizes_[form] : FixedSize(form, encoding_);
  }

 private:
  Encoding encoding_;
  std::array<int16_t, 0x2d> sizes_;  // The forms of the standard.
};

// Whether the value lies in a supplementary file, such as `dwz -m` writes.
bool IsInSupplement(Value value);

// An unknown form fails the reader, since nothing after it can be found.
Value ReadValue(ByteReader& reader, uint16_t form, Encoding encoding);

// Reads the length that opens a unit or a line table, and sets `encoding.offset_size`. Returns the
// offset of its end; the reader fails if that is past its own.
uint64_t ReadInitialLength(ByteReader& reader, Encoding& encoding);

}  // namespace telesym::dwarf
