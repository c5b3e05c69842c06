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
  AddressRange range;  // For a kernel module's code, as PlaceModuleCode has it.
  uint32_t link;
  uint32_t info;
  uint64_t alignment;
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

// Not thread-safe.
class ElfFile {
 public:
  enum class Kind {
    kLinked,      // An executable, a shared library or the debug file of one.
    kModule,      // A kernel module or its debug file.
    kSplitDwarf,  // A .dwo or .dwp file, or an object that kept its .dwo sections.
    kDwz,         // What `dwz -m` found common to several files.
    kObject,      // Any other relocatable file. Open refuses it.
  };

  static bool HasMagic(Bytes bytes);
  // Whether `bytes` is a whole file of Kind::kObject.
  static bool IsUnlinkedObject(Bytes bytes);
  // Checks that the file is whole. `bytes` must outlive the object.
  static absl::StatusOr<ElfFile> Open(Bytes bytes);

  Kind kind() const { return kind_; }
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
  static absl::StatusOr<ElfFile> OpenAnyKind(Bytes bytes);
  Kind KindOfRelocatable() const;
  absl::Status ReadHeader();
  absl::Status ReadSections();
  absl::Status ReadSegments();
  void FindBuildId(uint64_t offset, uint64_t size, uint64_t alignment);

  Bytes bytes_;
  std::unique_ptr<Elf, int (*)(Elf*)> handle_;
  Kind kind_ = Kind::kLinked;
  Architecture architecture_ = Architecture::kOther;
  std::endian order_ = std::endian::little;
  bool is_64_bit_ = false;
  std::vector<Section> sections_;
  std::vector<LoadSegment> segments_;
  Bytes dynamic_segment_;
  absl::string_view build_id_;
};

}  // namespace telesym::elf
