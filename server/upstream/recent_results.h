// Remembers outcomes for a while, in bounded memory.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"

namespace telesym {

// The time on a clock that is never set.
inline absl::Duration SteadyNow() {
  return absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
}

// Not thread-safe. When it is full, the older half is forgotten early.
template <typename Result>
class RecentResults {
 public:
  static constexpr size_t kCapacity = 100'000;

  void Put(const std::string& key, Result result, absl::Duration lifetime) {
    if (newer_.size() >= kCapacity / 2) older_ = std::exchange(newer_, {});
    newer_[key] = {std::move(result), SteadyNow() + lifetime};
  }

  void Forget(const std::string& key) {
    newer_.erase(key);
    older_.erase(key);
  }

  std::optional<Result> Get(const std::string& key) const {
    for (const Map* map : {&newer_, &older_}) {
      const auto found = map->find(key);
      if (found == map->end()) continue;
      if (SteadyNow() >= found->second.expiry) break;
      return found->second.result;
    }
    return std::nullopt;
  }

 private:
  struct Entry {
    Result result;
    absl::Duration expiry;
  };
  using Map = absl::flat_hash_map<std::string, Entry>;

  Map newer_;
  Map older_;
};

}  // namespace telesym
