// The least-recently-used cache of open builds, bounded in bytes.
#pragma once

#include <deque>
#include <functional>
#include <future>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "server/cache/open_build.h"

namespace telesym {

// Thread-safe. A caller's shared_ptr keeps a build open after its eviction.
class BuildCache {
 public:
  // A build in use is checked against the store in the background once it is this old.
  static constexpr absl::Duration kRefreshAfter = absl::Seconds(10);
  // Past this age callers wait for the check, as long as the store is prompt.
  static constexpr absl::Duration kStaleAfter = absl::Seconds(30);
  // How long an error other than UNAVAILABLE is remembered.
  static constexpr absl::Duration kErrorLifetime = absl::Seconds(5);
  // Each build is a mapping, and a process may have only so many.
  static constexpr uint64_t kMinCharge = 64 << 10;

  using Done = std::function<void(const BuildOrError&)>;
  // Starts a load, which must call `done` once, from any thread, while the cache exists.
  using Load = absl::FunctionRef<void(Done done)>;
  using Clock = std::function<absl::Time()>;

  // With only `build`, that is the answer. With only `load`, the answer is on its way. With both,
  // `build` may be out of date, and will do if `load` is slow.
  struct Ticket {
    std::shared_ptr<const OpenBuild> build;
    std::shared_future<BuildOrError> load;
  };

  BuildCache(uint64_t capacity, Clock now) : capacity_(capacity), now_(std::move(now)) {}

  // Never waits. Concurrent misses on one key share one load.
  Ticket Get(std::string key, Load load);

  // Later calls of Get see nothing that was loaded, or began to be, before this call.
  void Forget(const std::string& key);
  // The same for the keys with `prefix` whose builds match, or are not known yet.
  void ForgetIf(absl::string_view prefix, absl::FunctionRef<bool(const OpenBuild&)> matches);

  // Within the capacity, unless one build alone is larger.
  uint64_t charged() const;

 private:
  using Promise = std::promise<BuildOrError>;

  struct Entry {
    std::shared_ptr<const OpenBuild> build;
    std::list<std::string>::iterator use;  // If there is a build.
    absl::Time checked;                    // When the last load began, or its error came.
    // The load under way or, if there is no build, a remembered error.
    std::shared_future<BuildOrError> result;
    const Promise* loading = nullptr;
  };
  // Builds to close once the lock is released: unmapping a large one takes a while.
  using Dropped = std::vector<std::shared_ptr<const OpenBuild>>;

  void Finish(const std::string& key, Promise& promise, absl::Time began, BuildOrError result);
  void SetBuild(const std::string& key, Entry& entry, std::shared_ptr<const OpenBuild> build,
                Dropped& dropped);
  void Erase(const std::string& key, Dropped& dropped);
  void ForgetOldErrors(absl::Time now);

  const uint64_t capacity_;
  const Clock now_;

  mutable std::mutex mutex_;
  absl::flat_hash_map<std::string, Entry> entries_;
  std::list<std::string> by_use_;  // Entries with a build, most recent first.
  // Errors expire on their own, so a flood of unknown IDs evicts no build.
  std::deque<std::pair<absl::Time, std::string>> errors_by_age_;
  // A build under several IDs is charged once.
  absl::flat_hash_map<const OpenBuild*, int> entry_counts_;
  uint64_t charged_ = 0;
};

}  // namespace telesym
