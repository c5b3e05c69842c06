#include "core/gsym/gsym_file.h"

#include "absl/strings/str_format.h"
#include "core/gsym/format.h"

namespace telesym::gsym {
namespace {

// Four types exist. Without a limit, functions that share a record would take quadratic time.
constexpr int kMaxParts = 32;

template <typename... Args>
absl::Status Damaged(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return absl::InvalidArgumentError("the Gsym file is damaged: " +
                                    absl::StrFormat(format, args...));
}

absl::Status CutShort(absl::string_view part) {
  return absl::InvalidArgumentError(absl::StrFormat("the Gsym file is cut short in its %s", part));
}

}  // namespace

std::optional<Record> ReadRecord(ByteReader& reader) {
  Record record;
  record.size = reader.U32();
  record.name = reader.U32();
  for (int i = 0; i < kMaxParts; ++i) {
    const uint32_t type = reader.U32();
    const Bytes data = reader.Take(reader.U32());
    if (!reader.ok() || record.name == 0) break;
    if (type == kEndOfList) return record;
    if (type == kLineTable) record.line_table = data;
    if (type == kInlineInfo) record.inline_info = data;
    if (type == kMergedFunctions) record.merged_functions = data;
  }
  return std::nullopt;
}

bool GsymFile::HasMagic(Bytes bytes) {
  // A text may start with "GSYM" too, but a version number has a byte of 0.
  ByteReader reader(bytes);
  const uint32_t magic = reader.U32();
  return (magic == kMagic || magic == __builtin_bswap32(kMagic)) &&
         (reader.U8() == 0 || reader.U8() == 0);
}

absl::StatusOr<GsymFile> GsymFile::Open(Bytes bytes) {
  GsymFile file;
  file.bytes_ = bytes;
  if (ByteReader(bytes).U32() != kMagic) file.order_ = std::endian::big;
  ByteReader reader = file.At(bytes, sizeof kMagic);
  const uint16_t version = reader.U16();
  if (reader.ok() && version != kVersion) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "it is Gsym version %d, and only version 1 is supported; upload the file it was made from",
        version));
  }
  file.address_size_ = reader.U8();
  const uint8_t uuid_size = reader.U8();
  file.base_address_ = reader.U64();
  const uint64_t count = reader.U32();
  const uint32_t strings_offset = reader.U32();
  const uint32_t strings_size = reader.U32();
  const Bytes uuid = reader.Take(kMaxUuidSize);
  if (!reader.ok()) return CutShort("header");
  if (!std::has_single_bit(file.address_size_) || file.address_size_ > 8) {
    return Damaged("its address offsets have %d bytes, not 1, 2, 4 or 8", file.address_size_);
  }
  if (uuid_size > kMaxUuidSize) return Damaged("its UUID has %d bytes, over 20", uuid_size);
  if (count == 0) return absl::InvalidArgumentError("the Gsym file has no functions");
  file.uuid_ = uuid.first(uuid_size);

  file.addresses_ = reader.Take(count * file.address_size_);
  reader.Skip(-reader.offset() % 4);
  file.record_offsets_ = reader.Take(count * 4);
  if (!reader.ok()) return CutShort("address table");
  file.files_ = reader.Take(uint64_t{reader.U32()} * 8);
  if (!reader.ok()) return CutShort("file table");
  reader.Seek(strings_offset);
  file.strings_ = reader.Take(strings_size);
  if (!reader.ok()) return CutShort("string table");

  uint64_t last = file.base_address_;
  for (uint32_t i = 0; i < count; ++i) {
    const uint64_t address = file.AddressOf(i);
    if (address < last) return Damaged("the address of function %d is out of order", i);
    last = address;
  }
  return file;
}

ByteReader GsymFile::At(Bytes table, uint64_t offset) const {
  ByteReader reader(table, order_);
  reader.Seek(offset);
  return reader;
}

uint64_t GsymFile::AddressOf(uint32_t function) const {
  return base_address_ + At(addresses_, uint64_t{function} * address_size_).Unsigned(address_size_);
}

std::optional<Record> GsymFile::RecordOf(uint32_t function) const {
  ByteReader reader = At(bytes_, At(record_offsets_, uint64_t{function} * 4).U32());
  return ReadRecord(reader);
}

GsymFile::FileName GsymFile::FileAt(uint32_t file) const {
  ByteReader reader = At(files_, uint64_t{file} * 8);
  return {.directory = reader.U32(), .base = reader.U32()};
}

}  // namespace telesym::gsym
