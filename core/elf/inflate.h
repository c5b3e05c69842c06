// Reads debug sections, which may be compressed.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "core/base/mapped_memory.h"
#include "core/elf/elf_file.h"

namespace telesym::elf {

// The section ".debug_" + `name` or its old compressed form ".zdebug_" + `name`; null if neither
// has bytes.
const Section* FindDebugSection(const ElfFile& file, absl::string_view name);

// The size that the section claims to have once inflated.
uint64_t InflatedSize(const ElfFile& file, const Section& section);

// Owns the sections that it inflated.
class Inflater {
 public:
  // The section's contents, valid while both this object and the file's bytes are.
  absl::StatusOr<Bytes> Contents(const ElfFile& file, const Section& section);

 private:
  std::vector<MappedMemory> buffers_;
};

}  // namespace telesym::elf
