#include "core/elf/layout.h"

#include <algorithm>
#include <bit>

namespace telesym::elf {

std::vector<Segment> CodeSegments(const ElfFile& file) {
  std::vector<Segment> segments;
  for (const LoadSegment& load : file.segments()) {
    if (!load.executable) continue;
    segments.push_back({FileOffset{load.offset}, VirtualAddress{load.address}, load.file_size});
  }
  return segments;
}

// objcopy rewrites offsets but keeps addresses, sizes and alignments. A linker puts each segment at
// the first offset that is congruent to its address, so the offsets follow, except in a kernel,
// among several executable segments, and after a writable one, whose size in the file is lost.
std::vector<Segment> InferCodeSegments(const ElfFile& debug_file) {
  if (IsKernel(debug_file) ||
      std::ranges::count(debug_file.segments(), true, &LoadSegment::executable) != 1) {
    return {};
  }
  uint64_t end = 0;
  for (const LoadSegment& load : debug_file.segments()) {
    if (load.writable || !std::has_single_bit(load.alignment)) break;
    const uint64_t offset = end + ((load.address - end) & (load.alignment - 1));
    if (load.executable) {
      // Only the segment that holds the ELF header can be at 0, and its first section is not.
      const bool opens_with_section = std::ranges::any_of(
          debug_file.sections(),
          [&](const Section& s) { return s.IsCode() && s.range.start == load.address; });
      if (offset == 0 && opens_with_section) break;
      return {{FileOffset{offset}, VirtualAddress{load.address}, load.memory_size}};
    }
    end = offset + load.memory_size;
  }
  return {};
}

bool IsKernel(const ElfFile& file) {
  return file.FindSection(".init.text") != nullptr && file.FindSection("__param") != nullptr;
}

}  // namespace telesym::elf
