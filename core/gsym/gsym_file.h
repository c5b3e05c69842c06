// A checked view of a Gsym file's tables.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "core/base/byte_reader.h"

namespace telesym::gsym {

// A function's record, cut into its parts. One that is absent is empty.
struct Record {
  uint32_t size = 0;  // 0 if it was a symbol without one.
  uint32_t name = 0;
  Bytes line_table;
  Bytes inline_info;
  Bytes merged_functions;
};

// Reads the record that `reader` is at, passing over parts of other types.
std::optional<Record> ReadRecord(ByteReader& reader);

class GsymFile {
 public:
  struct FileName {
    uint32_t directory;
    uint32_t base;
  };

  static bool HasMagic(Bytes bytes);
  // Checks the header and the tables, but not the records. `bytes` must outlive the result.
  static absl::StatusOr<GsymFile> Open(Bytes bytes);

  uint64_t size() const { return bytes_.size(); }
  std::endian order() const { return order_; }
  absl::string_view uuid() const { return AsText(uuid_); }
  Bytes strings() const { return strings_; }

  // There is at least one function, and their addresses never fall.
  uint32_t function_count() const { return record_offsets_.size() / 4; }
  uint64_t AddressOf(uint32_t function) const;
  std::optional<Record> RecordOf(uint32_t function) const;

  uint32_t file_count() const { return files_.size() / 8; }
  FileName FileAt(uint32_t file) const;

 private:
  GsymFile() = default;

  ByteReader At(Bytes table, uint64_t offset) const;

  Bytes bytes_;
  std::endian order_ = std::endian::little;
  uint8_t address_size_ = 0;
  uint64_t base_address_ = 0;
  Bytes uuid_;
  Bytes addresses_;
  Bytes record_offsets_;
  Bytes files_;
  Bytes strings_;
};

}  // namespace telesym::gsym
