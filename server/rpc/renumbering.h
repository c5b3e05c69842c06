// Gives the entries of an index's table the numbers that a reader knows them by.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace telesym {

// It hashes while it has seen few numbers, so that a small request costs little however large the
// table is. After that it indexes an array.
class Renumbering {
 public:
  explicit Renumbering(size_t table_size = 0) : table_size_(table_size) {}

  // Says that about `count` more numbers will come.
  void Expect(size_t count) {
    if (!dense_.empty()) return;
    const size_t total = sparse_.size() + count;
    if (total * kEntriesPerHash < table_size_) return sparse_.reserve(total);
    dense_.assign(table_size_ + 1, kNone);
    for (const auto& [from, to] : sparse_) dense_[from] = to;
    sparse_ = decltype(sparse_)();
  }

  // Replaces each number. One that is new gets `add(number)`.
  template <typename Add>
  void Apply(std::span<uint32_t> numbers, Add add) {
    for (uint32_t& number : numbers) {
      // All that lie past the table, as a forged index's may, read alike.
      const uint32_t from = std::min<size_t>(number, table_size_);
      uint32_t& to = dense_.empty() ? sparse_.try_emplace(from, kNone).first->second : dense_[from];
      if (to == kNone) to = add(from);
      number = to;
    }
  }

  size_t memory_size() const { return (dense_.size() + 2 * sparse_.capacity()) * sizeof kNone; }

 private:
  static constexpr uint32_t kNone = 0xffffffff;
  // Filling this many entries of the array costs about as much as hashing one number.
  static constexpr size_t kEntriesPerHash = 64;

  size_t table_size_;
  absl::flat_hash_map<uint32_t, uint32_t> sparse_;
  std::vector<uint32_t> dense_;
};

}  // namespace telesym
