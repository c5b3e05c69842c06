// Reads debug sections, which may be compressed or, in a kernel module, need relocating.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "core/base/mapped_memory.h"
#include "core/elf/elf_file.h"

namespace telesym::elf {

// Whether it has bytes, and is ".debug_" + `name` or its old compressed form ".zdebug_" + `name`.
bool IsDebugSection(const Section& section, absl::string_view name);
// The first such section, or null.
const Section* FindDebugSection(const ElfFile& file, absl::string_view name);

// The size that the section claims to have once inflated.
uint64_t InflatedSize(const ElfFile& file, const Section& section);

// How much higher the addresses of code are in the sections that an Inflater gives than in `file`.
uint64_t AddressBias(const ElfFile& file);

// Owns the sections that it inflated or relocated.
class Inflater {
 public:
  // The section's contents, valid while both this object and the file's bytes are.
  absl::StatusOr<Bytes> Contents(const ElfFile& file, const Section& section);

 private:
  absl::StatusOr<std::span<uint8_t>> Copy(const ElfFile& file, const Section& section);

  std::vector<MappedMemory> buffers_;
};

}  // namespace telesym::elf
