#include "core/index/index.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "core/base/status_macros.h"

namespace telesym {
namespace {

namespace format = index_format;

constexpr uint32_t kNoRow = 0xffffffff;
// How many addresses go through each step of a lookup together.
constexpr size_t kGroup = 128;

absl::Status Damaged(absl::string_view cause) {
  return absl::DataLossError(absl::StrCat("the index is damaged: ", cause));
}

absl::StatusOr<format::Header> ReadHeader(Bytes file) {
  format::Header header;
  if (file.size() < sizeof header) return Damaged("it is shorter than its header");
  std::memcpy(&header, file.data(), sizeof header);
  if (header.magic != format::kMagic) return Damaged("wrong magic number");
  if (header.version != format::kVersion) return Damaged("wrong version");
  const Bytes summed = file.subspan(format::kChecksummedFrom);
  if (header.checksum != XXH3_64bits(summed.data(), summed.size())) {
    return Damaged("wrong checksum");
  }
  if (header.page_shift > format::kMaxPageShift) return Damaged("its pages are too large");
  for (const format::Extent& section : header.sections) {
    if (section.offset % format::kAlignment != 0 || !Slice(file, section.offset, section.size)) {
      return Damaged("a section is misplaced");
    }
  }
  return header;
}

// How many of the first `count` starts are at most `offset`. It reads kSearchWidth of them
// whatever the count, in vectors, so that no branch depends on the data.
uint32_t CountUpTo(const uint16_t* starts, uint16_t count, uint16_t offset) {
  using Lanes = uint16_t __attribute__((vector_size(16)));
  static_assert(format::kSearchWidth * sizeof *starts == 2 * sizeof(Lanes));
  Lanes low;
  Lanes high;
  std::memcpy(&low, starts, sizeof low);
  std::memcpy(&high, starts + 8, sizeof high);
  constexpr Lanes kPosition = {0, 1, 2, 3, 4, 5, 6, 7};
  // A comparison gives -1 in each lane where it holds.
  const auto hits =
      -((low <= offset) & (kPosition < count)) - ((high <= offset) & (kPosition + 8 < count));
  const auto halves = std::bit_cast<std::array<uint64_t, 2>>(hits);
  return (halves[0] + halves[1]) * 0x0001000100010001 >> 48;
}

// Walks all the inline chains side by side, a frame at a time, so that their misses overlap.
void PrefetchChains(std::span<const format::Scope> scopes,
                    std::span<const format::Function> functions,
                    std::span<const Location> locations) {
  // Once so few chains are left, there is nothing to overlap.
  constexpr size_t kFewChains = 2;
  std::array<uint32_t, kGroup> chains;
  size_t count = 0;
  // No branch depends on a chain's length. With the prefetch here too, gcc would make one.
  const auto follow = [&](uint32_t scope) {
    chains[count] = scope;
    count += scope < scopes.size() ? 1 : 0;
  };
  for (const Location& location : locations) follow(location.scope);
  for (int depth = 0; count > kFewChains && depth < kMaxInlineDepth; ++depth) {
    const std::span open = std::span(chains).first(std::exchange(count, 0));
    for (const uint32_t scope : open) __builtin_prefetch(&scopes[scope]);
    for (const uint32_t scope : open) {
      const uint32_t function = scopes[scope].function;
      if (function < functions.size()) __builtin_prefetch(&functions[function]);
      follow(scopes[scope].caller);
    }
  }
}

}  // namespace

// An address on its way through the tables.
struct Index::Probe {
  uint64_t page;  // Past the page table if the address is out of range.
  uint32_t row;
  uint16_t offset;
};

absl::StatusOr<Index> Index::Open(const File& file) {
  ASSIGN_OR_RETURN(MappedMemory memory, MappedMemory::OfFile(file));
  ASSIGN_OR_RETURN(const format::Header header, ReadHeader(memory.bytes()));
  Index index(std::move(memory), header);
  if (index.pages_.empty() ||
      index.row_starts_.size() != index.rows_.size() + format::kSearchWidth) {
    return Damaged("its tables disagree in size");
  }
  return index;
}

template <typename T>
std::span<const T> Index::Table(format::Section section) const {
  const format::Extent& extent = header_.sections[section];
  return {reinterpret_cast<const T*>(memory_.bytes().data() + extent.offset),
          extent.size / sizeof(T)};
}

Index::Index(MappedMemory memory, const format::Header& header)
    : memory_(std::move(memory)),
      header_(header),
      regions_(Table<format::Region>(format::kRegions)),
      pages_(Table<uint32_t>(format::kPages)),
      row_starts_(Table<uint16_t>(format::kRowStarts)),
      rows_(Table<format::Row>(format::kRows)),
      scopes_(Table<format::Scope>(format::kScopes)),
      functions_(Table<format::Function>(format::kFunctions)),
      files_(Table<format::StringRef>(format::kFiles)),
      strings_(Table<char>(format::kStrings)),
      display_names_(Table<format::StringRef>(format::kDisplayNames)),
      display_strings_(Table<char>(format::kDisplayStrings)),
      segments_(Table<Segment>(format::kSegments)) {}

inline Index::Probe Index::FindPage(VirtualAddress address) const {
  const auto value = static_cast<uint64_t>(address);
  Probe probe = {.page = pages_.size(), .row = kNoRow, .offset = 0};
  if (regions_.empty()) return probe;
  const format::Region* region = regions_.data();
  for (size_t count = regions_.size(); count > 1; count -= count / 2) {
    region += region[count / 2].start <= value ? count / 2 : 0;
  }
  const uint64_t into = value - region->start;
  if (into >= region->size) return probe;
  probe.page = region->first_page + (into >> header_.page_shift);
  probe.offset = into & ((1U << header_.page_shift) - 1);
  return probe;
}

inline uint32_t Index::FindRow(const Probe& probe) const {
  if (probe.page >= pages_.size() - 1) return kNoRow;
  const uint32_t first = pages_[probe.page];
  const uint32_t last = pages_[probe.page + 1];
  if (first > last || last > rows_.size()) return kNoRow;
  const uint16_t* starts = row_starts_.data();
  // If no row of this page starts by the offset, the last row of an earlier page covers it.
  if (last - first <= format::kSearchWidth) [[likely]] {
    return first + CountUpTo(starts + first, last - first, probe.offset) - 1;
  }
  return std::upper_bound(starts + first, starts + last, probe.offset) - starts - 1;
}

void Index::Lookup(std::span<const VirtualAddress> addresses, std::span<Location> locations) const {
  // Each pass over a group asks for the memory that the next pass reads.
  std::array<Probe, kGroup> probes;
  for (size_t base = 0; base < addresses.size(); base += kGroup) {
    const size_t count = std::min(kGroup, addresses.size() - base);
    const std::span<Probe> group(probes.data(), count);
    for (size_t i = 0; i < count; ++i) {
      group[i] = FindPage(addresses[base + i]);
      if (group[i].page < pages_.size()) __builtin_prefetch(&pages_[group[i].page]);
    }
    for (const Probe& probe : group) {
      const uint32_t first = At(pages_, probe.page);
      if (first < rows_.size()) __builtin_prefetch(&row_starts_[first]);
    }
    for (Probe& probe : group) {
      probe.row = FindRow(probe);
      if (probe.row < rows_.size()) __builtin_prefetch(&rows_[probe.row]);
    }
    for (size_t i = 0; i < count; ++i) {
      Location& location = locations[base + i];
      location =
          group[i].row < rows_.size() ? rows_[group[i].row] : Location{format::kOutOfRange, {}};
    }
    PrefetchChains(scopes_, functions_, locations.subspan(base, count));
  }
}

void Index::ForEachRow(absl::FunctionRef<bool(AddressRange, Location)> visit) const {
  // Pages, rows and addresses only ever advance, so forged tables cannot be walked twice.
  uint64_t page = 0;
  uint32_t row = 0;
  uint64_t reached = 0;
  for (const format::Region& region : regions_) {
    const uint64_t end = region.start + region.size;
    if (region.start < reached || end <= region.start || region.first_page != page) return;
    reached = region.start;
    Location location;
    const auto reach = [&](uint64_t address) {
      if (address <= reached) return true;
      return visit({std::exchange(reached, address), address}, location);
    };
    const uint64_t last_page = (region.size - 1) >> header_.page_shift;
    for (uint64_t i = 0; i <= last_page; ++i, ++page) {
      if (page + 1 >= pages_.size() || pages_[page + 1] > rows_.size()) return;
      for (; row < pages_[page + 1]; ++row) {
        const uint64_t into = (i << header_.page_shift) + row_starts_[row];
        if (!reach(region.start + std::min(into, region.size))) return;
        location = rows_[row];
      }
    }
    if (!reach(end)) return;
  }
}

Bytes Index::Attached(Attachment kind) const {
  return Table<uint8_t>(
      static_cast<format::Section>(format::kAttachments + static_cast<int>(kind)));
}

std::vector<std::string> Index::Warnings() const {
  // A forged index could name one long string many times over.
  constexpr size_t kMaxWarnings = 100;
  constexpr size_t kMaxSize = 4096;
  std::vector<std::string> warnings;
  for (const format::StringRef ref : Table<format::StringRef>(format::kWarnings)) {
    if (warnings.size() == kMaxWarnings) break;
    warnings.emplace_back(Resolve(strings_, ref).substr(0, kMaxSize));
  }
  return warnings;
}

}  // namespace telesym
