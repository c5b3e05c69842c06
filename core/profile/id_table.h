// Finds a profile's mappings, locations or functions by ID.
#pragma once

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "google/protobuf/repeated_ptr_field.h"

namespace telesym::profile {

class IdTable {
 public:
  static constexpr int kAbsent = -1;

  template <typename Record>
  explicit IdTable(const google::protobuf::RepeatedPtrField<Record>& records) {
    for (int i = 0; i < records.size(); ++i) {
      if (in_order_ == static_cast<uint64_t>(i) && records[i].id() == in_order_ + 1) {
        ++in_order_;
      } else if (Find(records[i].id()) == kAbsent) {
        others_[records[i].id()] = i;
      }
    }
  }

  // The position of the first record with this ID.
  int Find(uint64_t id) const {
    if (id - 1 < in_order_) return static_cast<int>(id - 1);
    const auto found = others_.find(id);
    return found == others_.end() ? kAbsent : found->second;
  }

 private:
  // Nearly every writer numbers its records 1, 2, 3, and those need no table.
  uint64_t in_order_ = 0;
  absl::flat_hash_map<uint64_t, int> others_;
};

}  // namespace telesym::profile
