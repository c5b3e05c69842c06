// The ELF container, through libelf: headers, sections, segments and the build ID.
#pragma once

#include <bit>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/address.h"
#include "core/base/architecture.h"
#include "core/base/bytes.h"

struct Elf;

namespace telesym::elf {

struct Section {
  size_t index;
  absl::string_view name;
  uint32_t type;
  uint64_t flags;
  AddressRange range;
  uint32_t link;
  uint64_t entry_size;
  Bytes data;  // As in the file, so perhaps compressed. Empty for SHT_NOBITS.

  bool IsCode() const;
};

// A PT_LOAD program header.
struct LoadSegment {
  uint64_t offset;
  uint64_t address;
  uint64_t file_size;
  uint64_t memory_size;
  uint64_t alignment;
  bool executable;
  bool writable;
};

// An executable, a shared library or the debug file of one. Not thread-safe.
class ElfFile {
 public:
  static bool HasMagic(Bytes bytes);
  // Checks that the file is whole. `bytes` must outlive the object.
  static absl::StatusOr<ElfFile> Open(Bytes bytes);

  Elf* handle() const { return handle_.get(); }
  Bytes bytes() const { return bytes_; }
  Architecture architecture() const { return architecture_; }
  std::endian order() const { return order_; }
  bool is_64_bit() const { return is_64_bit_; }

  const std::vector<Section>& sections() const { return sections_; }
  const std::vector<LoadSegment>& segments() const { return segments_; }
  // The bytes of PT_DYNAMIC; empty if there are none.
  Bytes dynamic_segment() const { return dynamic_segment_; }
  // The first section of that name, or null.
  const Section* FindSection(absl::string_view name) const;

  // The bytes of the GNU build ID note; empty if there is none.
  absl::string_view build_id() const { return build_id_; }
  // False for a debug-only file, whose code sections keep their addresses but no bytes.
  bool HasCode() const;
  // Where the code is: the executable sections or, with no section headers, segments.
  AddressSet CodeRanges() const;

 private:
  explicit ElfFile(Bytes bytes);
  absl::Status ReadHeader();
  absl::Status ReadSections();
  absl::Status ReadSegments();
  void FindBuildId(uint64_t offset, uint64_t size, uint64_t alignment);

  Bytes bytes_;
  std::unique_ptr<Elf, int (*)(Elf*)> handle_;
  Architecture architecture_ = Architecture::kOther;
  std::endian order_ = std::endian::little;
  bool is_64_bit_ = false;
  std::vector<Section> sections_;
  std::vector<LoadSegment> segments_;
  Bytes dynamic_segment_;
  absl::string_view build_id_;
};

}  // namespace telesym::elf
