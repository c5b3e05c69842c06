// Addresses, ranges of them, and the segments that tie them to a file.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace telesym {

// A position in a file and an address as linked. Where both are in play they cannot be mixed up;
// inside a format reader, every plain uint64_t address is a virtual one.
enum class FileOffset : uint64_t {};
enum class VirtualAddress : uint64_t {};

// The virtual addresses [start, end).
struct AddressRange {
  uint64_t start = 0;
  uint64_t end = 0;

  uint64_t size() const { return end - start; }
  bool Contains(uint64_t address) const { return start <= address && address < end; }
  bool operator==(const AddressRange&) const = default;
};

// A set of virtual addresses, held as sorted ranges that do not touch.
class AddressSet {
 public:
  AddressSet() = default;
  // Drops empty ranges, and joins those that are at most `max_gap` apart.
  explicit AddressSet(std::vector<AddressRange> ranges, uint64_t max_gap = 0);

  const std::vector<AddressRange>& ranges() const { return ranges_; }
  // The range that holds `address`, or null.
  const AddressRange* Find(uint64_t address) const;
  bool Covers(AddressRange range) const;
  bool operator==(const AddressSet&) const = default;

 private:
  std::vector<AddressRange> ranges_;
};

// A part of a file that is loaded at a virtual address.
struct Segment {
  FileOffset offset;
  VirtualAddress address;
  uint64_t file_size;
};

// The virtual address of `offset`, if a segment holds it.
inline std::optional<VirtualAddress> Translate(std::span<const Segment> segments,
                                               FileOffset offset) {
  for (const Segment& segment : segments) {
    const uint64_t into = static_cast<uint64_t>(offset) - static_cast<uint64_t>(segment.offset);
    if (offset >= segment.offset && into < segment.file_size) {
      return VirtualAddress{static_cast<uint64_t>(segment.address) + into};
    }
  }
  return std::nullopt;
}

}  // namespace telesym
