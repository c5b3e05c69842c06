// The builds that lookups wanted and the store lacks: what each has cost, and who will send it.
#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/time/time.h"
#include "core/base/module_id.h"

namespace telesym {

// Thread-safe, and bounded in memory however many IDs it is told of.
class WantedBuilds {
 public:
  static constexpr size_t kCapacity = 4096;
  static constexpr size_t kMaxClaims = 65'536;
  static constexpr absl::Duration kClaimLifetime = absl::Minutes(5);

  struct Entry {
    ModuleId id;
    std::string name;
    uint64_t addresses;  // Since it last entered the table.
    absl::Time last_time;
  };

  // `name` may be empty, and hold any bytes.
  void Count(const ModuleId& id, absl::string_view name, uint64_t addresses, absl::Time now);
  void Forget(const ModuleId& id);
  // The costliest first. Any ID with more than 1/kCapacity of all the addresses is among them.
  std::vector<Entry> ByCost() const;

  // False if another caller's claim on `id` still holds.
  bool Claim(const ModuleId& id, absl::Time now);

 private:
  // The Space-Saving algorithm: a newcomer takes the lightest entry's place and weight.
  struct Counter {
    Entry entry;
    uint64_t weight;
  };

  mutable std::mutex mutex_;
  absl::flat_hash_map<std::string, Counter> counters_;
  std::set<std::pair<uint64_t, std::string>> by_weight_;
  absl::flat_hash_set<std::string> claims_;
  std::deque<std::pair<absl::Time, std::string>> claims_by_age_;
};

}  // namespace telesym
