#include "core/archive/zip_entry.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <new>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/archive/page_releaser.h"
#include "core/base/status_macros.h"

namespace telesym::archive {
namespace {

constexpr uint32_t kLocalMagic = 0x04034b50;
constexpr uint16_t kEncrypted = 1;
constexpr uint16_t kStored = 0;
constexpr uint16_t kDeflated = 8;
constexpr size_t kChunkSize = 256 << 10;

// An entry's contents, from the start.
class Stream {
 public:
  Stream(uint16_t method, Bytes packed) : deflated_(method == kDeflated), rest_(packed) {
    if (deflated_ && inflateInit2(&zlib_, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  Stream(const Stream&) = delete;
  ~Stream() {
    if (deflated_) inflateEnd(&zlib_);
  }

  // The next bytes, which may be in `buffer`: fewer than its size only at the end.
  absl::StatusOr<Bytes> Read(std::span<uint8_t> buffer) {
    if (!deflated_) return Take(buffer.size());
    zlib_.next_out = buffer.data();
    zlib_.avail_out = buffer.size();
    for (int code = Z_OK; code != Z_STREAM_END && zlib_.avail_out > 0;) {
      if (zlib_.avail_in == 0) {
        const Bytes input = Take(kChunkSize);
        zlib_.next_in = input.data();
        zlib_.avail_in = input.size();
      }
      code = inflate(&zlib_, Z_NO_FLUSH);
      if (code == Z_MEM_ERROR) throw std::bad_alloc();
      if (code != Z_OK && code != Z_STREAM_END) {
        return absl::InvalidArgumentError(absl::StrCat(
            "it does not inflate: ", zlib_.msg != nullptr ? zlib_.msg : "the data ends too soon"));
      }
    }
    return buffer.first(buffer.size() - zlib_.avail_out);
  }

 private:
  Bytes Take(size_t size) {
    pages_.Reach(rest_.data());
    const Bytes taken = rest_.first(std::min(size, rest_.size()));
    rest_ = rest_.subspan(taken.size());
    return taken;
  }

  bool deflated_;
  Bytes rest_;
  z_stream zlib_ = {};
  PageReleaser pages_;
};

}  // namespace

std::optional<LocalHeader> ReadLocalHeader(ByteReader& reader) {
  if (reader.U32() != kLocalMagic) return std::nullopt;
  reader.Skip(14);
  const uint32_t packed_size = reader.U32();
  reader.Skip(4);
  const uint16_t name_size = reader.U16();
  // zipalign pads this field, and not its twin in the directory.
  const uint16_t extra_size = reader.U16();
  const absl::string_view name = AsText(reader.Take(name_size));
  reader.Skip(extra_size);
  return reader.ok() ? std::optional(LocalHeader{name, packed_size}) : std::nullopt;
}

absl::StatusOr<ZipContents> ZipContents::Open(const ZipEntry& entry) {
  if ((entry.flags & kEncrypted) != 0) return absl::InvalidArgumentError("it is encrypted");
  if (entry.method != kStored && entry.method != kDeflated) {
    return absl::InvalidArgumentError(
        absl::StrCat("it is compressed by method ", entry.method, ", and not stored or deflated"));
  }
  if (entry.method == kStored && entry.size != entry.packed_size) {
    return absl::InvalidArgumentError("it is stored, yet its two sizes differ");
  }
  ByteReader reader(entry.room);
  const std::optional<LocalHeader> header = ReadLocalHeader(reader);
  if (!header || header->name != entry.name) {
    return absl::InvalidArgumentError("its local header is damaged, or is another entry's");
  }
  const Bytes packed = reader.Take(entry.packed_size);
  if (!reader.ok()) return absl::InvalidArgumentError("its data overlaps what follows it");
  return ZipContents(entry, packed);
}

std::optional<uint64_t> ZipContents::file_offset() const {
  if (entry_.method != kStored) return std::nullopt;
  return entry_.header_offset + (packed_.data() - entry_.room.data());
}

absl::StatusOr<std::string> ZipContents::Head(size_t size) const {
  std::vector<uint8_t> buffer(size);
  ASSIGN_OR_RETURN(const Bytes head, Stream(entry_.method, packed_).Read(buffer));
  return std::string(AsText(head));
}

absl::Status ZipContents::WriteTo(const File& out) const {
  Stream stream(entry_.method, packed_);
  std::vector<uint8_t> buffer(kChunkSize);
  uint64_t size = 0;
  uLong crc = 0;
  while (true) {
    ASSIGN_OR_RETURN(const Bytes chunk, stream.Read(buffer));
    size += chunk.size();
    if (chunk.empty() || size > entry_.size) break;
    crc = crc32_z(crc, chunk.data(), chunk.size());
    RETURN_IF_ERROR(out.Write(chunk));
  }
  if (size != entry_.size) {
    return absl::InvalidArgumentError(
        absl::StrCat("it inflates to ", size > entry_.size ? "more" : "fewer", " than the ",
                     entry_.size, " bytes that the directory gives"));
  }
  if (crc != entry_.crc) return absl::InvalidArgumentError("it is corrupt: its CRC is wrong");
  return absl::OkStatus();
}

}  // namespace telesym::archive
