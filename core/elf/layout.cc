#include "core/elf/layout.h"

#include <elf.h>

#include <algorithm>
#include <bit>

namespace telesym::elf {
namespace {

// Neighbours that are as far apart in the file as in memory make one segment, which keeps the list
// short for a module with a section for each function.
std::vector<Segment> SegmentsOfSections(const ElfFile& file) {
  std::vector<Segment> segments;
  const Section* last = nullptr;
  for (const Section& section : file.sections()) {
    if (!section.IsCode() || section.data.empty()) continue;
    const uint64_t offset = section.data.data() - file.bytes().data();
    const uint64_t gap = last == nullptr ? 0 : section.range.start - last->range.end;
    if (last != nullptr && gap < std::max<uint64_t>(section.alignment, 1) &&
        offset == static_cast<uint64_t>(segments.back().offset) + segments.back().file_size + gap) {
      segments.back().file_size += gap + section.data.size();
    } else {
      segments.push_back(
          {FileOffset{offset}, VirtualAddress{section.range.start}, section.data.size()});
    }
    last = &section;
  }
  return segments;
}

}  // namespace
namespace {

// A segment that opens with a section instead lies somewhere after the headers.
bool HoldsElfHeader(const ElfFile& file, const LoadSegment& load) {
  return (load.address & (load.alignment - 1)) == 0 &&
         std::ranges::none_of(file.sections(), [&](const Section& section) {
           return (section.flags & SHF_ALLOC) != 0 && section.range.Contains(load.address);
         });
}

}  // namespace

std::vector<Segment> CodeSegments(const ElfFile& file) {
  if (file.kind() == ElfFile::Kind::kModule) return SegmentsOfSections(file);
  std::vector<Segment> segments;
  for (const LoadSegment& load : file.segments()) {
    if (!load.executable) continue;
    segments.push_back({FileOffset{load.offset}, VirtualAddress{load.address}, load.file_size});
  }
  return segments;
}

// objcopy rewrites offsets but keeps addresses, sizes and alignments. A linker puts each segment at
// the first offset that is congruent to its address, so the offsets follow, except in a kernel,
// among several executable segments, after a writable one, whose size in the file is lost, and
// where the first segment does not start the file.
std::vector<Segment> InferCodeSegments(const ElfFile& debug_file) {
  if (IsKernel(debug_file) ||
      std::ranges::count(debug_file.segments(), true, &LoadSegment::executable) != 1 ||
      !HoldsElfHeader(debug_file, debug_file.segments().front())) {
    return {};
  }
  uint64_t end = 0;
  for (const LoadSegment& load : debug_file.segments()) {
    if (load.writable || !std::has_single_bit(load.alignment)) break;
    const uint64_t offset = end + ((load.address - end) & (load.alignment - 1));
    if (load.executable) {
      return {{FileOffset{offset}, VirtualAddress{load.address}, load.memory_size}};
    }
    end = offset + load.memory_size;
  }
  return {};
}

std::optional<uint64_t> LoadAddress(const ElfFile& file) {
  if (file.segments().empty()) return std::nullopt;
  // patchelf puts a writable segment before the one that the program was linked to start with.
  const auto order = [](const LoadSegment& load) {
    return std::pair(load.writable && !load.executable, load.address);
  };
  return std::ranges::min(file.segments(), {}, order).address;
}

bool IsKernel(const ElfFile& file) {
  return file.kind() == ElfFile::Kind::kLinked && file.FindSection(".init.text") != nullptr &&
         file.FindSection("__param") != nullptr;
}

}  // namespace telesym::elf
