// The part of Unit that reads address ranges.

#include <dwarf.h>

#include "core/dwarf/unit.h"

namespace telesym::dwarf {

void Unit::AppendRange(uint64_t start, uint64_t end, std::vector<AddressRange>& out) const {
  const uint64_t bias = linked_->sections_.address_bias;
  if (start < end && start >= bias && !IsTombstone(start, header_.encoding)) {
    out.push_back({start - bias, end - bias});
  }
}

bool Unit::AppendRanges(const Die& die, std::vector<AddressRange>& out) const {
  if (const Value list = die[kRanges]) {
    if (header_.encoding.version < 5) return AppendOldRangeList(list.number, out);
    if (list.form != DW_FORM_rnglistx) return AppendRangeList(list.number, out);
    const auto offset =
        TableEntry(sections_.rnglists, kRnglistsBase, list.number, header_.encoding.offset_size);
    return offset && AppendRangeList(root_[kRnglistsBase].number + *offset, out);
  }
  const Value high = die[kHighPc];
  if (!die[kLowPc] || !high) return true;
  const std::optional<uint64_t> low = Address(die[kLowPc]);
  if (!low) return false;
  // From DWARF 4 on, a high_pc that is no address is a length.
  AppendRange(*low, Address(high).value_or(*low + high.number), out);
  return true;
}

// .debug_ranges, before DWARF 5.
bool Unit::AppendOldRangeList(uint64_t offset, std::vector<AddressRange>& out) const {
  const int size = header_.encoding.address_size;
  const uint64_t selects_base = size == 8 ? ~uint64_t{0} : 0xffffffff;
  // A split unit's lists are in its skeleton's file, and count from a base that the skeleton gives.
  if (linked_ != this) offset += linked_->root_[kRangesBase].number;
  ByteReader reader = sections_.ReaderAt(linked_->sections_.ranges, offset);
  uint64_t base = base_address_;
  // A unit's own base of 0 only means that the entries are whole addresses.
  bool discarded = base != 0 && IsTombstone(base, header_.encoding);
  while (true) {
    const uint64_t start = reader.Unsigned(size);
    const uint64_t end = reader.Unsigned(size);
    if (!reader.ok() || (start == 0 && end == 0)) return reader.ok();
    if (start == selects_base) {
      base = end;
      discarded = IsTombstone(base, header_.encoding);
    } else if (!discarded) {
      AppendRange(base + start, base + end, out);
    }
  }
}

// .debug_rnglists.
bool Unit::AppendRangeList(uint64_t offset, std::vector<AddressRange>& out) const {
  ByteReader reader = sections_.ReaderAt(sections_.rnglists, offset);
  const auto read_address = [&](bool indexed) -> uint64_t {
    if (!indexed) return reader.Unsigned(header_.encoding.address_size);
    const std::optional<uint64_t> address = Address({reader.Uleb(), DW_FORM_addrx});
    if (!address) reader.Fail();
    return address.value_or(0);
  };
  uint64_t base = base_address_;
  bool discarded = base != 0 && IsTombstone(base, header_.encoding);
  while (true) {
    switch (const uint8_t kind = reader.U8()) {
      case DW_RLE_end_of_list:
        return reader.ok();
      case DW_RLE_base_address:
      case DW_RLE_base_addressx:
        base = read_address(kind == DW_RLE_base_addressx);
        discarded = IsTombstone(base, header_.encoding);
        break;
      case DW_RLE_offset_pair: {
        const uint64_t start = base + reader.Uleb();
        const uint64_t end = base + reader.Uleb();
        if (!discarded) AppendRange(start, end, out);
        break;
      }
      case DW_RLE_start_end:
      case DW_RLE_startx_endx: {
        const uint64_t start = read_address(kind == DW_RLE_startx_endx);
        AppendRange(start, read_address(kind == DW_RLE_startx_endx), out);
        break;
      }
      case DW_RLE_start_length:
      case DW_RLE_startx_length: {
        const uint64_t start = read_address(kind == DW_RLE_startx_length);
        AppendRange(start, start + reader.Uleb(), out);
        break;
      }
      default:
        return false;
    }
  }
}

}  // namespace telesym::dwarf
