// The header and the ID tables of a DEX file, versions 035 to 041.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/byte_reader.h"
#include "core/base/bytes.h"

namespace telesym::dex {

// Whether the bytes start with the four of `name`, three digits and a zero.
bool HasMagic(Bytes bytes, absl::string_view name);

inline constexpr absl::string_view kStandardMagic = "dex\n";
inline constexpr absl::string_view kCompactMagic = "cdex";

// In a container or a vdex.
inline constexpr size_t kMaxDexFiles = 1'000;

// A view: the uploaded file must outlive it. From version 041, several may share one container.
class DexFile {
 public:
  enum Table { kStrings, kTypes, kProtos, kFields, kMethods, kClasses, kTableCount };

  // The one whose header is at `offset` of `file`.
  static absl::StatusOr<DexFile> Open(Bytes file, uint64_t offset);

  // From its header up to where the next may start.
  Bytes own_bytes() const { return own_bytes_; }
  // What its offsets count in: the whole container, if it has one.
  Bytes data() const { return data_; }
  // Where data() is in the file.
  uint64_t data_offset() const { return data_offset_; }

  // These give a failed reader for an offset or an index that is out of range.
  ByteReader At(uint64_t offset) const;
  ByteReader Record(Table table, uint64_t index) const;
  uint32_t Count(Table table) const { return tables_[table].count; }

  // In modified UTF-8. Nothing if it is damaged, or longer than `max_size`.
  std::optional<absl::string_view> String(uint64_t index, size_t max_size) const;

 private:
  struct Extent {
    uint32_t count = 0;
    uint32_t offset = 0;
  };

  DexFile() = default;

  Bytes own_bytes_;
  Bytes data_;
  uint64_t data_offset_ = 0;
  Extent tables_[kTableCount];
};

// A .dex file: one DEX, or all those of a container. It checks their checksums.
absl::StatusOr<std::vector<DexFile>> ReadDexFiles(Bytes file);

}  // namespace telesym::dex
