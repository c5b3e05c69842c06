// Reads debug sections, which may be compressed or, in a kernel module, need relocating.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/mapped_memory.h"
#include "core/elf/elf_file.h"

struct inflate_state;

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

// Inflates a section as it is read from start to end, so that little of it is resident at once.
// The whole still counts against a limit on the process's memory.
class InflatingStream {
 public:
  // Only sections that zlib compressed, and that need no relocating.
  static bool CanRead(const ElfFile& file, const Section& section);
  static absl::StatusOr<std::unique_ptr<InflatingStream>> Open(const ElfFile& file,
                                                               const Section& section);
  ~InflatingStream();

  // The whole section, of which only what was reached and not yet discarded may be read.
  Bytes bytes() const { return output_.bytes(); }
  // Inflates the bytes before `end`, as far as the section goes. False if it is damaged.
  bool Reach(uint64_t end);
  // Frees the bytes before `end`, which were reached. It may run at the same time as Reach.
  void Discard(uint64_t end);
  // Inflates the rest. The checksum comes last, so until this is OK any byte may have been wrong.
  absl::Status Finish();

 private:
  InflatingStream(absl::string_view name, Bytes input, uint64_t size);
  void InflateMore();

  absl::string_view name_;
  Bytes input_;
  MappedMemory output_;
  std::unique_ptr<inflate_state> state_;
  uint64_t consumed_ = 0;
  uint64_t dropped_ = 0;
  uint64_t inflated_ = 0;
  uint64_t discarded_ = 0;
  bool damaged_ = false;
};

}  // namespace telesym::elf
