#include "core/identify/code_map.h"

#include <algorithm>

#include "core/base/byte_reader.h"

namespace telesym::identify {
namespace {

using code_format::kBlockSize;
using code_format::Range;

template <typename T>
std::span<const T> Take(ByteReader& reader, uint64_t count) {
  const Bytes bytes = reader.Take(count * sizeof(T));
  return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
}

}  // namespace

std::optional<uint32_t> code_format::PositionOf(std::span<const Range> ranges, uint64_t address) {
  const auto after = std::ranges::upper_bound(ranges, address, {}, &Range::start);
  if (after == ranges.begin() || address - after[-1].start >= after[-1].size) return std::nullopt;
  return after[-1].position + (address - after[-1].start);
}

std::optional<CodeMap> CodeMap::Open(Bytes bytes) {
  ByteReader reader(bytes);
  const auto header = Take<code_format::Header>(reader, 1);
  if (header.empty()) return std::nullopt;
  CodeMap map;
  map.header_ = header[0];
  map.ranges_ = Take<Range>(reader, map.header_.range_count);
  map.calls_ = Take<Branch>(reader, map.header_.call_count);
  map.jumps_ = Take<Branch>(reader, map.header_.jump_count);
  map.hashes_ = Take<uint16_t>(reader, map.header_.block_count);
  map.call_ends_ = reader.Take(map.header_.block_count);
  if (code_format::HasInstructionStarts(map.architecture())) {
    map.starts_ = reader.Take(map.header_.block_count);
  }
  if (!reader.ok() || !reader.AtEnd() || map.ranges_.empty() || !CanMapCode(map.architecture())) {
    return std::nullopt;
  }
  // This also bounds a walk over the ranges by the size of the file.
  uint64_t address = 0;
  uint64_t position = 0;
  for (const Range& range : map.ranges_) {
    if (range.start < address || range.position < position) return std::nullopt;
    address = range.start + range.size;
    position = uint64_t{range.position} + range.size;
    if (address <= range.start || position > map.size()) return std::nullopt;
  }
  return map;
}

std::optional<uint64_t> CodeMap::TargetOf(Branch branch) const {
  const auto after = std::ranges::upper_bound(ranges_, branch.target, {}, &Range::position);
  if (after == ranges_.begin() || branch.target - after[-1].position >= after[-1].size) {
    return std::nullopt;
  }
  return after[-1].start + (branch.target - after[-1].position);
}

std::span<const CodeMap::Branch> CodeMap::Within(std::span<const Branch> branches,
                                                 AddressRange range) const {
  const std::optional<uint32_t> start = PositionOf(range.start);
  if (!start) return {};
  const auto first = std::ranges::lower_bound(branches, *start, {}, &Branch::position);
  const auto last = std::partition_point(first, branches.end(), [&](const Branch& branch) {
    return branch.position - *start < range.size();
  });
  return {first, last};
}

std::optional<bool> CodeMap::BlockIs(uint64_t address, uint64_t bytes) const {
  const std::optional<uint32_t> first = PositionOf(address);
  if (!first || *first % kBlockSize != 0 ||
      PositionOf(address + kBlockSize - 1) != *first + kBlockSize - 1) {
    return std::nullopt;
  }
  return hashes_[*first / kBlockSize] == code_format::HashOfBlock(bytes);
}

}  // namespace telesym::identify
