// Values for ranges of addresses, where a new range takes the place of whatever it overlaps.
#pragma once

#include <cstdint>
#include <map>
#include <utility>

namespace telesym::perf {

template <typename T>
class RangeMap {
 public:
  // The addresses [start, end).
  struct Entry {
    uint64_t start;
    uint64_t end;
    T value;
  };

  size_t size() const { return by_end_.size(); }

  // Null if no range holds `address`. An entry lasts until the next change.
  const Entry* Find(uint64_t address) const {
    const auto found = by_end_.upper_bound(address);
    return found != by_end_.end() && found->second.start <= address ? &found->second : nullptr;
  }

  void Assign(uint64_t start, uint64_t end, T value) {
    if (start >= end) return;
    Erase(start, end);
    by_end_.emplace(end, Entry{start, end, std::move(value)});
  }

  void Erase(uint64_t start, uint64_t end) {
    if (start >= end) return;
    for (auto at = by_end_.upper_bound(start); at != by_end_.end() && at->second.start < end;) {
      Entry& entry = at->second;
      if (entry.start < start) by_end_.emplace(start, Entry{entry.start, start, entry.value});
      if (entry.end > end) {
        entry.start = end;
        return;
      }
      at = by_end_.erase(at);
    }
  }

 private:
  std::map<uint64_t, Entry> by_end_;
};

// The end of `size` bytes from `start`, held to the top of the address space.
inline uint64_t EndOf(uint64_t start, uint64_t size) {
  return size > UINT64_MAX - start ? UINT64_MAX : start + size;
}

}  // namespace telesym::perf
