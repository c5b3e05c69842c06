#include "server/cache/libraries.h"

#include "absl/time/clock.h"

namespace telesym {
namespace {

constexpr int kReadThreads = 16;

}  // namespace

Libraries::Libraries(ObjectStore& store, WorkerPool& workers, Options options)
    : store_(store),
      workers_(workers),
      options_(std::move(options)),
      cache_(options_.cache_size, absl::Now),
      conversions_(workers.size()),
      reads_(kReadThreads) {
  const std::string& shared = options_.shared_tenant;
  if (!shared.empty()) libraries_[shared] = std::make_unique<Library>(*this, shared, nullptr);
}

Library& Libraries::Of(const std::string& tenant) {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<Library>& library = libraries_[tenant];
  if (!library) {
    const auto shared = libraries_.find(options_.shared_tenant);
    library = std::make_unique<Library>(
        *this, tenant, shared == libraries_.end() ? nullptr : shared->second.get());
  }
  return *library;
}

std::vector<Library*> Libraries::All() {
  const std::lock_guard lock(mutex_);
  std::vector<Library*> all;
  all.reserve(libraries_.size());
  for (const auto& [tenant, library] : libraries_) all.push_back(library.get());
  return all;
}

}  // namespace telesym
