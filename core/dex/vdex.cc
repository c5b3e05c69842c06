#include "core/dex/vdex.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "core/base/status_macros.h"

namespace telesym::dex {
namespace {

struct Header {
  uint64_t file_size = 0;
  uint64_t dex_count = 0;
  uint64_t dex_offset = 0;
  uint64_t dex_size = 0;
  // What precedes each DEX file.
  uint64_t prefix_size = 0;
};

// Version 019 is Android 9's, and 021 that of 10 and 11.
Header ReadFixedHeader(ByteReader& reader, absl::string_view version) {
  Header header;
  const bool has_dex = AsText(reader.Take(4)).substr(0, 3) != "000";
  header.dex_count = reader.U32();
  uint64_t rest_size = reader.U32();  // The verifier's results.
  if (version == "021") {
    rest_size += reader.U32();  // The boot class path's checksums.
    rest_size += reader.U32();  // The class loader's context.
  }
  reader.Skip(4 * header.dex_count);  // Checksums.
  if (has_dex) {
    header.dex_size = reader.U32();
    rest_size += reader.U32();  // The data that compact DEX files share.
    rest_size += reader.U32();  // Quickening tables.
  }
  header.dex_offset = reader.offset();
  header.prefix_size = 4;  // The offset of its quickening table.
  header.file_size = header.dex_offset + header.dex_size + rest_size;
  return header;
}

// Version 027, since Android 12.
Header ReadSectionTable(ByteReader& reader) {
  constexpr uint32_t kChecksumSection = 0;
  constexpr uint32_t kDexSection = 1;
  Header header;
  for (uint32_t left = reader.U32(); left > 0 && reader.ok(); --left) {
    const uint32_t kind = reader.U32();
    const uint64_t offset = reader.U32();
    const uint64_t size = reader.U32();
    if (size != 0) header.file_size = std::max(header.file_size, offset + size);
    if (kind == kChecksumSection) header.dex_count = size / 4;
    if (kind == kDexSection) {
      header.dex_offset = offset;
      header.dex_size = size;
    }
  }
  return header;
}

absl::StatusOr<Header> ReadHeader(Bytes file) {
  ByteReader reader(file);
  reader.Skip(4);
  const absl::string_view version = AsText(reader.Take(4)).substr(0, 3);
  if (version != "019" && version != "021" && version != "027") {
    return absl::InvalidArgumentError(absl::StrCat(
        "it is vdex version ", version, ", and only 019, 021 and 027 are read; upload the APK"));
  }
  const Header header =
      version == "027" ? ReadSectionTable(reader) : ReadFixedHeader(reader, version);
  if (!reader.ok()) return absl::InvalidArgumentError("the vdex file is truncated in its header");
  return header;
}

// Standard and compact headers both have it here. 0 if there is neither.
uint32_t SizeOfDexAt(Bytes file, uint64_t offset) {
  ByteReader reader(file);
  reader.Seek(offset);
  const Bytes head = reader.Take(32);
  return HasMagic(head, kStandardMagic) || HasMagic(head, kCompactMagic) ? reader.U32() : 0;
}

}  // namespace

bool HasNoDexSection(Bytes head) {
  const absl::StatusOr<Header> header = ReadHeader(head);
  return header.ok() && header->dex_size == 0;
}

absl::StatusOr<Vdex> ReadVdex(Bytes file) {
  ASSIGN_OR_RETURN(const Header header, ReadHeader(file));
  if (header.file_size > file.size()) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the vdex file is truncated: it has %d of its %d bytes", file.size(), header.file_size));
  }
  if (header.dex_size == 0 || header.dex_count == 0) {
    return absl::InvalidArgumentError(
        "this vdex holds no DEX code, so frames name the APK or jar; upload that");
  }
  if (header.dex_count > kMaxDexFiles) {
    return absl::ResourceExhaustedError(
        absl::StrCat("it holds more DEX files than the limit of ", kMaxDexFiles));
  }
  const Bytes up_to_end = file.first(header.dex_offset + header.dex_size);
  Vdex vdex;
  uint64_t offset = header.dex_offset;
  for (uint64_t i = 0; i < header.dex_count; ++i) {
    offset += header.prefix_size;
    const absl::StatusOr<DexFile> dex = DexFile::Open(up_to_end, offset);
    const uint32_t size = SizeOfDexAt(up_to_end, offset);
    if (dex.ok()) {
      vdex.files.push_back(*dex);
    } else {
      vdex.warnings.push_back(
          absl::StrFormat("DEX file %d of %d%s left out: %s", i + 1, header.dex_count,
                          size == 0 ? " and all after it are" : " is", dex.status().message()));
    }
    if (size == 0) break;
    offset = (offset + size + 3) / 4 * 4;
  }
  return vdex;
}

}  // namespace telesym::dex
