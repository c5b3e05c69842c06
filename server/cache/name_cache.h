// Remembers which builds have each module name, for as long as BuildCache remembers a build.
#pragma once

#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "server/cache/build_cache.h"
#include "server/catalog/names.h"

namespace telesym {

// Thread-safe.
class NameCache {
 public:
  // A name counts as one more than its builds. Past this, all are forgotten.
  static constexpr size_t kCapacity = 100'000;

  using Result = absl::StatusOr<std::shared_ptr<const NamedBuilds>>;
  using Done = std::function<void(absl::StatusOr<NamedBuilds>)>;
  // Starts a load, which must call `done` once, from any thread, while the cache exists.
  using Load = std::function<void(const std::string& name, Done done)>;

  // As BuildCache::Ticket.
  struct Ticket {
    std::shared_ptr<const NamedBuilds> known;
    std::shared_future<Result> load;
  };

  NameCache(Load load, BuildCache::Clock now) : load_(std::move(load)), now_(std::move(now)) {}

  // Never waits. Concurrent misses on one name share one load, and an error is not remembered.
  Ticket Get(const std::string& name);

  // Later calls of Get see nothing that was loaded, or began to be, before these.
  void Forget(const std::string& name);
  void ForgetAll();

 private:
  using Promise = std::promise<Result>;

  struct Entry {
    std::shared_ptr<const NamedBuilds> known;
    absl::Time checked;  // When the last load began.
    std::shared_future<Result> load;
    const Promise* loading = nullptr;
  };

  static size_t ChargeOf(const Entry& entry) {
    return entry.known ? entry.known->builds.size() + 1 : 0;
  }
  void Finish(const std::string& name, Promise& promise, absl::Time began,
              absl::StatusOr<NamedBuilds> loaded);

  const Load load_;
  const BuildCache::Clock now_;

  std::mutex mutex_;
  absl::flat_hash_map<std::string, Entry> entries_;
  size_t charged_ = 0;
};

}  // namespace telesym
