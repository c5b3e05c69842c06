#include "server/cache/wanted_builds.h"

#include <algorithm>
#include <functional>

#include "core/base/text.h"

namespace telesym {
namespace {

constexpr size_t kMaxNameSize = 256;

// A path's end says the most.
std::string ShortName(absl::string_view name) {
  if (name.size() > kMaxNameSize) {
    name.remove_prefix(name.size() - kMaxNameSize);
    // The rest of a character that was cut.
    while (!name.empty() && (name.front() & 0xc0) == 0x80) name.remove_prefix(1);
  }
  return ValidUtf8(name);
}

}  // namespace

void WantedBuilds::Count(const ModuleId& id, absl::string_view name, uint64_t addresses,
                         absl::Time now) {
  if (addresses == 0) return;
  std::string key = id.ToString();
  const std::lock_guard lock(mutex_);
  uint64_t inherited = 0;
  if (counters_.size() == kCapacity && !counters_.contains(key)) {
    inherited = by_weight_.begin()->first;
    counters_.erase(by_weight_.begin()->second);
    by_weight_.erase(by_weight_.begin());
  }
  Counter& counter = counters_.try_emplace(key, Counter{{id, "", 0, now}, inherited}).first->second;
  by_weight_.erase({counter.weight, key});
  counter.weight += addresses;
  counter.entry.addresses += addresses;
  counter.entry.last_time = now;
  if (!name.empty()) counter.entry.name = ShortName(name);
  by_weight_.emplace(counter.weight, std::move(key));
}

void WantedBuilds::Forget(const ModuleId& id) {
  const std::lock_guard lock(mutex_);
  if (const auto counter = counters_.extract(id.ToString())) {
    by_weight_.erase({counter.mapped().weight, counter.key()});
  }
}

std::vector<WantedBuilds::Entry> WantedBuilds::ByCost() const {
  std::vector<Entry> entries;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [weight, key] : by_weight_) entries.push_back(counters_.at(key).entry);
  }
  std::ranges::stable_sort(entries, std::greater(), &Entry::addresses);
  return entries;
}

bool WantedBuilds::Claim(const ModuleId& id, absl::Time now) {
  const std::lock_guard lock(mutex_);
  const auto drop_oldest = [this] {
    claims_.erase(claims_by_age_.front().second);
    claims_by_age_.pop_front();
  };
  while (!claims_by_age_.empty() && claims_by_age_.front().first <= now) drop_oldest();
  const auto [key, added] = claims_.insert(id.ToString());
  if (!added) return false;
  claims_by_age_.emplace_back(now + kClaimLifetime, *key);
  if (claims_by_age_.size() > kMaxClaims) drop_oldest();
  return true;
}

}  // namespace telesym
