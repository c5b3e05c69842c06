// One entry of a ZIP file: where its bytes are, and what they inflate to.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "core/base/byte_reader.h"
#include "core/base/bytes.h"
#include "core/base/file.h"

namespace telesym::archive {

// As the central directory has it, and so unchecked until it is opened.
struct ZipEntry {
  // Any bytes: never use it as a path.
  absl::string_view name;
  uint16_t flags = 0;
  uint16_t method = 0;
  uint32_t crc = 0;
  uint64_t packed_size = 0;
  uint64_t size = 0;
  uint64_t header_offset = 0;
  // The file from the entry's local header up to the next entry, or to the directory.
  Bytes room;
};

// Without the name and the extra field.
inline constexpr uint64_t kLocalHeaderSize = 30;

struct LocalHeader {
  absl::string_view name;
  // Meaningless with zip64 or a data descriptor.
  uint32_t packed_size;
};

// Leaves the reader at the entry's data.
std::optional<LocalHeader> ReadLocalHeader(ByteReader& reader);

// An entry that is stored or deflated, and agrees with its local header.
class ZipContents {
 public:
  static absl::StatusOr<ZipContents> Open(const ZipEntry& entry);

  // Where the contents are in the file; nothing if they are deflated.
  std::optional<uint64_t> file_offset() const;
  // The first `size` bytes, or all if there are fewer.
  absl::StatusOr<std::string> Head(size_t size) const;
  // Takes constant memory, never writes more than the entry's size, and checks that and the CRC.
  absl::Status WriteTo(const File& out) const;

 private:
  ZipContents(const ZipEntry& entry, Bytes packed) : entry_(entry), packed_(packed) {}

  ZipEntry entry_;
  Bytes packed_;
};

}  // namespace telesym::archive
