#include "server/cache/build_cache.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "server/access/admission.h"
#include "server/metrics/metrics.h"

namespace telesym {
namespace {

uint64_t ChargeOf(const OpenBuild& build) {
  return std::max(build.index.size(), BuildCache::kMinCharge);
}

}  // namespace

BuildCache::Ticket BuildCache::Get(std::string key, Load load) {
  const absl::Time now = now_();
  std::shared_ptr<Promise> promise;
  Ticket ticket;
  {
    const std::lock_guard lock(mutex_);
    ForgetOldErrors(now);
    Entry& entry = entries_[key];
    // A clock that was set back makes everything old.
    const absl::Duration age = absl::AbsDuration(now - entry.checked);
    if (!entry.result.valid() && (!entry.build || age >= kRefreshAfter)) {
      promise = std::make_shared<Promise>();
      entry.loading = promise.get();
      entry.result = promise->get_future();
    }
    if (entry.build) by_use_.splice(by_use_.begin(), by_use_, entry.use);
    ticket.build = entry.build;
    if (!entry.build || age >= kStaleAfter) ticket.load = entry.result;
  }
  metrics::CountCacheLookup(/*hit=*/ticket.build != nullptr);
  if (!promise) return ticket;
  // The checks of open builds are bounded by the cache, and refusing one would pass for a check.
  const absl::StatusOr<std::shared_ptr<Hold>> place =
      ticket.build ? std::shared_ptr<Hold>() : QueueLoad();
  if (!place.ok()) {
    Finish(key, *promise, now, place.status());
    return ticket;
  }
  load([this, key = std::move(key), promise, now, place = *place](const BuildOrError& result) {
    if (place) place->Resize(0).IgnoreError();
    Finish(key, *promise, now, result);
  });
  return ticket;
}

void BuildCache::Finish(const std::string& key, Promise& promise, absl::Time began,
                        BuildOrError result) {
  const absl::Time now = now_();
  Dropped dropped;
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end() || found->second.loading != &promise) {
    return promise.set_value(std::move(result));
  }
  Entry& entry = found->second;
  entry.loading = nullptr;
  if (absl::IsUnavailable(result.status()) && entry.build) {
    // While the store is down, what it last said stands.
    result = entry.build;
    began = now;
  }
  if (result.ok()) {
    entry.result = {};
    entry.checked = began;
    SetBuild(key, entry, *result, dropped);
    while (charged_ > capacity_ && entry_counts_.size() > 1) {
      Erase(std::string(by_use_.back()), dropped);
      metrics::CountCacheEviction();
    }
  } else if (absl::IsUnavailable(result.status())) {
    Erase(key, dropped);
  } else {
    SetBuild(key, entry, nullptr, dropped);
    entry.checked = now;
    errors_by_age_.emplace_back(now, key);
  }
  promise.set_value(std::move(result));
}

void BuildCache::SetBuild(const std::string& key, Entry& entry,
                          std::shared_ptr<const OpenBuild> build, Dropped& dropped) {
  if (entry.build) {
    by_use_.erase(entry.use);
    if (--entry_counts_[entry.build.get()] == 0) {
      entry_counts_.erase(entry.build.get());
      charged_ -= ChargeOf(*entry.build);
    }
  }
  if (build) {
    entry.use = by_use_.insert(by_use_.begin(), key);
    if (entry_counts_[build.get()]++ == 0) charged_ += ChargeOf(*build);
  }
  dropped.push_back(std::exchange(entry.build, std::move(build)));
}

void BuildCache::Erase(const std::string& key, Dropped& dropped) {
  const auto entry = entries_.find(key);
  if (entry == entries_.end()) return;
  SetBuild(key, entry->second, nullptr, dropped);
  entries_.erase(entry);
}

void BuildCache::ForgetOldErrors(absl::Time now) {
  for (; !errors_by_age_.empty(); errors_by_age_.pop_front()) {
    const auto& [time, key] = errors_by_age_.front();
    if (absl::AbsDuration(now - time) < kErrorLifetime) break;
    const auto found = entries_.find(key);
    if (found == entries_.end()) continue;
    const Entry& entry = found->second;
    if (!entry.build && entry.loading == nullptr && entry.checked == time) entries_.erase(found);
  }
}

void BuildCache::Forget(const std::string& key) {
  Dropped dropped;
  const std::lock_guard lock(mutex_);
  Erase(key, dropped);
}

void BuildCache::ForgetIf(absl::string_view prefix,
                          absl::FunctionRef<bool(const OpenBuild&)> matches) {
  Dropped dropped;
  const std::lock_guard lock(mutex_);
  std::vector<std::string> keys;
  for (const auto& [key, entry] : entries_) {
    if (absl::StartsWith(key, prefix) && (!entry.build || matches(*entry.build)))
      keys.push_back(key);
  }
  for (const std::string& key : keys) Erase(key, dropped);
}

uint64_t BuildCache::charged() const {
  const std::lock_guard lock(mutex_);
  return charged_;
}

}  // namespace telesym
