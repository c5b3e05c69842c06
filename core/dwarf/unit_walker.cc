#include "core/dwarf/unit_walker.h"

#include <dwarf.h>

#include <algorithm>

#include "absl/strings/str_format.h"

namespace telesym::dwarf {
namespace {

// Reads the fields after the length. Those of an unknown version are left for Unit::Open to refuse.
void ReadHeaderFields(ByteReader reader, UnitHeader& header) {
  Encoding& encoding = header.encoding;
  encoding.version = std::min<uint16_t>(reader.U16(), 0xff);
  header.type = encoding.version >= 5 ? reader.U8() : uint8_t{DW_UT_compile};
  if (encoding.version >= 5) encoding.address_size = reader.U8();
  header.abbreviations_offset = reader.Unsigned(encoding.offset_size);
  if (encoding.version < 5) encoding.address_size = reader.U8();
  if (header.type != DW_UT_compile && header.type != DW_UT_partial) header.id = reader.U64();
  if (header.type == DW_UT_type || header.type == DW_UT_split_type)
    reader.Skip(encoding.offset_size);
  header.first_die = reader.offset();
}

}  // namespace

// Also reaches the header that may start at `offset`, which is read even if its unit ends first.
bool UnitWalker::Reach(uint64_t offset) {
  constexpr uint64_t kMaxHeaderSize = 40;
  return stream_ == nullptr || stream_->Reach(offset + kMaxHeaderSize);
}

std::optional<UnitHeader> UnitWalker::Next() {
  while (!reader_.AtEnd() && Reach(reader_.offset())) {
    UnitHeader header;
    header.offset = reader_.offset();
    header.end = ReadInitialLength(reader_, header.encoding);
    if (!reader_.ok()) {
      status_ = absl::DataLossError(absl::StrFormat(
          "the unit at %#x runs past the end of .debug_info, which hides any after it",
          header.offset));
      break;
    }
    if (header.end == reader_.offset()) continue;  // Padding.
    if (!Reach(header.end)) break;
    ReadHeaderFields(reader_, header);
    reader_.Seek(header.end);
    return header;
  }
  return std::nullopt;
}

}  // namespace telesym::dwarf
