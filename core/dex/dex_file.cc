#include "core/dex/dex_file.h"

#include <zlib.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "core/base/status_macros.h"

namespace telesym::dex {
namespace {

constexpr uint32_t kLittleEndian = 0x12345678;
constexpr uint32_t kRecordSizes[DexFile::kTableCount] = {4, 4, 12, 8, 8, 32};
constexpr const char* kTableNames[DexFile::kTableCount] = {"string", "type",   "prototype",
                                                           "field",  "method", "class"};

absl::Status Corrupt(absl::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat("corrupt DEX file: ", cause));
}

bool HasRightChecksum(Bytes dex) {
  ByteReader reader(dex);
  reader.Skip(8);
  const uint32_t checksum = reader.U32();
  const Bytes summed = reader.Take(reader.remaining());
  return adler32_z(1, summed.data(), summed.size()) == checksum;
}

}  // namespace

bool HasMagic(Bytes bytes, absl::string_view name) {
  const absl::string_view text = AsText(bytes);
  return text.size() >= 8 && absl::StartsWith(text, name) && text[7] == '\0' &&
         std::ranges::all_of(text.substr(4, 3), absl::ascii_isdigit);
}

absl::StatusOr<DexFile> DexFile::Open(Bytes file, uint64_t offset) {
  ByteReader reader(file);
  reader.Seek(offset);
  const Bytes magic = reader.Take(8);
  if (HasMagic(magic, kCompactMagic)) {
    return absl::InvalidArgumentError(
        "it is compact DEX, which is private to ART and is not read; upload the APK or jar");
  }
  if (!HasMagic(magic, kStandardMagic)) return Corrupt(absl::StrFormat("no header at %#x", offset));
  const absl::string_view version = AsText(magic).substr(4, 3);
  if (version < "035" || version > "041") {
    return absl::InvalidArgumentError(
        absl::StrCat("it is DEX version ", version, ", and only 035 to 041 are read"));
  }

  DexFile dex;
  reader.Skip(24);  // Checksum and signature.
  const uint32_t own_size = reader.U32();
  reader.Skip(4);  // The header's size.
  const uint32_t byte_order = reader.U32();
  reader.Skip(12);  // Link section and map.
  for (Extent& table : dex.tables_) table = {reader.U32(), reader.U32()};
  reader.Skip(8);  // Data section.
  const bool contained = version == "041";
  const uint32_t data_size = contained ? reader.U32() : own_size;
  const uint32_t into_data = contained ? reader.U32() : 0;
  if (!reader.ok()) return absl::InvalidArgumentError("the DEX file is truncated in its header");
  if (byte_order != kLittleEndian) return Corrupt("it is not little-endian");
  if (own_size < reader.offset() - offset || into_data > offset ||
      uint64_t{into_data} + own_size > data_size) {
    return Corrupt("the sizes in its header cannot be right");
  }

  dex.data_offset_ = offset - into_data;
  const std::optional<Bytes> data = Slice(file, dex.data_offset_, data_size);
  if (!data) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the DEX file is truncated: it has %d of its %d bytes",
                        file.size() - dex.data_offset_, data_size));
  }
  dex.data_ = *data;
  dex.own_bytes_ = data->subspan(into_data, own_size);
  for (int i = 0; i < kTableCount; ++i) {
    const Extent& table = dex.tables_[i];
    if (!Slice(*data, table.offset, uint64_t{table.count} * kRecordSizes[i])) {
      return Corrupt(absl::StrCat("its ", kTableNames[i], " table lies outside the file"));
    }
  }
  return dex;
}

ByteReader DexFile::At(uint64_t offset) const {
  ByteReader reader(data_);
  reader.Seek(offset);
  return reader;
}

ByteReader DexFile::Record(Table table, uint64_t index) const {
  const Extent& extent = tables_[table];
  return At(index < extent.count ? extent.offset + index * kRecordSizes[table] : ~uint64_t{0});
}

std::optional<absl::string_view> DexFile::String(uint64_t index, size_t max_size) const {
  constexpr size_t kMaxLengthSize = 5;
  ByteReader id = Record(kStrings, index);
  ByteReader rest = At(id.U32());
  ByteReader reader(rest.Take(std::min(rest.remaining(), kMaxLengthSize + max_size + 1)));
  reader.Uleb();  // Its length in UTF-16.
  const absl::string_view text = reader.CString();
  return id.ok() && reader.ok() && text.size() <= max_size ? std::optional(text) : std::nullopt;
}

absl::StatusOr<std::vector<DexFile>> ReadDexFiles(Bytes file) {
  std::vector<DexFile> files;
  uint64_t offset = 0;
  do {
    if (files.size() == kMaxDexFiles) {
      return absl::ResourceExhaustedError(
          absl::StrCat("it holds more DEX files than the limit of ", kMaxDexFiles));
    }
    ASSIGN_OR_RETURN(const DexFile dex, DexFile::Open(file, offset));
    if (dex.data_offset() != 0) return Corrupt("a header misplaces its container");
    if (!HasRightChecksum(dex.own_bytes())) return Corrupt("its checksum is wrong");
    offset += dex.own_bytes().size();
    files.push_back(dex);
  } while (offset < files[0].data().size());
  return files;
}

}  // namespace telesym::dex
