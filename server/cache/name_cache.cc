#include "server/cache/name_cache.h"

#include "server/access/admission.h"

namespace telesym {

NameCache::Ticket NameCache::Get(const std::string& name) {
  const absl::Time now = now_();
  std::shared_ptr<Promise> promise;
  Ticket ticket;
  {
    const std::lock_guard lock(mutex_);
    Entry& entry = entries_[name];
    const absl::Duration age = absl::AbsDuration(now - entry.checked);
    if (entry.loading == nullptr && (!entry.known || age >= BuildCache::kRefreshAfter)) {
      promise = std::make_shared<Promise>();
      entry.loading = promise.get();
      entry.load = promise->get_future();
    }
    ticket.known = entry.known;
    if (!entry.known || age >= BuildCache::kStaleAfter) ticket.load = entry.load;
  }
  if (!promise) return ticket;
  const absl::StatusOr<std::shared_ptr<Hold>> place = QueueLoad();
  if (!place.ok()) {
    Finish(name, *promise, now, place.status());
    return ticket;
  }
  load_(name, [this, name, promise, now, place = *place](absl::StatusOr<NamedBuilds> loaded) {
    if (place) place->Resize(0).IgnoreError();
    Finish(name, *promise, now, std::move(loaded));
  });
  return ticket;
}

void NameCache::Finish(const std::string& name, Promise& promise, absl::Time began,
                       absl::StatusOr<NamedBuilds> loaded) {
  const Result result = loaded.ok()
                            ? Result(std::make_shared<const NamedBuilds>(*std::move(loaded)))
                            : loaded.status();
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(name);
  if (found != entries_.end() && found->second.loading == &promise) {
    // A list that cannot be checked may lack the build that ran, so none is kept.
    charged_ -= ChargeOf(found->second);
    entries_.erase(found);
    if (result.ok()) {
      if (charged_ > kCapacity) {
        absl::erase_if(entries_, [](const auto& entry) { return entry.second.known != nullptr; });
        charged_ = 0;
      }
      charged_ += ChargeOf(entries_[name] = {*result, began, {}, nullptr});
    }
  }
  promise.set_value(result);
}

void NameCache::Forget(const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (const auto node = entries_.extract(name)) charged_ -= ChargeOf(node.mapped());
}

void NameCache::ForgetAll() {
  const std::lock_guard lock(mutex_);
  entries_.clear();
  charged_ = 0;
}

}  // namespace telesym
