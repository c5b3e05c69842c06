#include "core/dwarf/form.h"

#include <dwarf.h>

namespace telesym::dwarf {

int FixedSize(uint16_t form, Encoding encoding) {
  switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
      return 0;
    case DW_FORM_data1:
    case DW_FORM_flag:
    case DW_FORM_ref1:
    case DW_FORM_strx1:
    case DW_FORM_addrx1:
      return 1;
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2:
      return 2;
    case DW_FORM_strx3:
    case DW_FORM_addrx3:
      return 3;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4:
      return 4;
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sup8:
    case DW_FORM_ref_sig8:
      return 8;
    case DW_FORM_data16:
      return 16;
    case DW_FORM_addr:
      return encoding.address_size;
    case DW_FORM_ref_addr:
      return encoding.version == 2 ? encoding.address_size : encoding.offset_size;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
      return encoding.offset_size;
    default:
      return kVariableSize;
  }
}

bool IsInSupplement(Value value) {
  return value.form == DW_FORM_GNU_ref_alt || value.form == DW_FORM_GNU_strp_alt ||
         value.form == DW_FORM_ref_sup4 || value.form == DW_FORM_ref_sup8 ||
         value.form == DW_FORM_strp_sup;
}

Value ReadValue(ByteReader& reader, uint16_t form, Encoding encoding) {
  while (form == DW_FORM_indirect) form = reader.Uleb();
  const auto skip = [&](uint64_t size) {
    reader.Skip(size);
    return Value{0, form};
  };
  switch (form) {
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
      return {reader.Uleb(), form};
    case DW_FORM_sdata:
      return {static_cast<uint64_t>(reader.Sleb()), form};
    case DW_FORM_string: {
      const uint64_t offset = reader.offset();
      reader.CString();
      return {offset, form};
    }
    case DW_FORM_exprloc:
    case DW_FORM_block:
      return skip(reader.Uleb());
    case DW_FORM_block1:
      return skip(reader.U8());
    case DW_FORM_block2:
      return skip(reader.U16());
    case DW_FORM_block4:
      return skip(reader.U32());
    case DW_FORM_data16:
      return skip(16);
    case DW_FORM_flag_present:
      return {1, form};
    default:
      return {reader.Unsigned(FixedSize(form, encoding)), form};
  }
}

uint64_t ReadInitialLength(ByteReader& reader, Encoding& encoding) {
  uint64_t length = reader.U32();
  encoding.offset_size = length == 0xffffffff ? 8 : 4;
  if (encoding.offset_size == 8) length = reader.U64();
  if (length > reader.remaining()) reader.Fail();
  return reader.offset() + length;
}

}  // namespace telesym::dwarf
