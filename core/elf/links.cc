#include "core/elf/links.h"

#include <libdeflate.h>

#include "core/base/byte_reader.h"
#include "core/elf/inflate.h"

namespace telesym::elf {

std::string DwzId(const ElfFile& file) {
  const bool is_dwz = file.kind() == ElfFile::Kind::kDwz;
  if (const Section* section = FindDebugSection(file, "sup")) {
    Inflater inflater;
    ByteReader reader(inflater.Contents(file, *section).value_or(Bytes()), file.order());
    const uint16_t version = reader.U16();
    const bool is_supplementary = reader.U8() != 0;
    reader.CString();  // The supplement's path.
    const Bytes checksum = reader.Take(reader.Uleb());
    return version == 5 && is_supplementary == is_dwz ? std::string(AsText(checksum)) : "";
  }
  if (is_dwz) return std::string(file.build_id());
  const Section* section = file.FindSection(".gnu_debugaltlink");
  if (section == nullptr) return "";
  ByteReader reader(section->data);
  reader.CString();
  return std::string(AsText(reader.Take(reader.remaining())));
}

std::optional<uint32_t> DebugLink(const ElfFile& file) {
  const Section* section = file.FindSection(".gnu_debuglink");
  if (section == nullptr) return std::nullopt;
  ByteReader reader(section->data, file.order());
  reader.CString();
  reader.Skip(-reader.offset() & 3);
  const uint32_t checksum = reader.U32();
  return reader.ok() ? std::optional(checksum) : std::nullopt;
}

uint32_t DebugLinkChecksum(const ElfFile& file) {
  return libdeflate_crc32(0, file.bytes().data(), file.bytes().size());
}

}  // namespace telesym::elf
