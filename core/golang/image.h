// A program's memory as the Go runtime finds it, were the program loaded where it was linked.
#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/base/address.h"
#include "core/base/byte_reader.h"

namespace telesym::golang {

struct Image {
  struct Part {
    uint64_t address;
    Bytes bytes;
    bool writable;
  };

  // By address. Together they are no larger than the file.
  std::vector<Part> parts;
  // The pointers that the loader fills in, by their address.
  absl::flat_hash_map<uint64_t, uint64_t> relocated;
  AddressSet code;
  std::endian order = std::endian::little;
  uint64_t pointer_size = 8;

  // The bytes from `address` to the end of its part; empty if it is in none.
  Bytes From(uint64_t address) const {
    const auto after = std::ranges::upper_bound(parts, address, {}, &Part::address);
    if (after == parts.begin()) return {};
    const Part& part = after[-1];
    return part.bytes.subspan(std::min<uint64_t>(address - part.address, part.bytes.size()));
  }

  ByteReader ReaderAt(uint64_t address) const { return ByteReader(From(address), order); }

  // Element `index` of an array of pointer-sized words; 0 if it is not in the file. Where a word is
  // relocated, a linker leaves either its value or zero.
  uint64_t Word(uint64_t array, uint64_t index = 0) const {
    const uint64_t address = array + index * pointer_size;
    if (const uint64_t word = ReaderAt(address).Unsigned(pointer_size); word != 0) return word;
    const auto entry = relocated.find(address);
    return entry == relocated.end() ? 0 : entry->second;
  }
};

}  // namespace telesym::golang
