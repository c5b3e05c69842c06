// A daemon's housekeeping: it applies quotas, records use, and collects from time to time.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "absl/container/flat_hash_set.h"
#include "server/cache/libraries.h"
#include "server/housekeeping/options.h"
#include "server/housekeeping/quotas.h"

namespace telesym {

// Thread-safe. It must outlive the libraries, and the store must outlive it.
class Housekeeper {
 public:
  Housekeeper(ObjectStore& store, HousekeepingOptions options, int converter_version);
  // Cuts a pass short, and writes the records of use that are waiting.
  ~Housekeeper();

  // Sets `admit`, `used` and `changed`.
  void Attach(Libraries::Hooks& hooks);

 private:
  // With no build, it says only that this daemon's converter serves the tenant.
  struct Use {
    std::string tenant;
    std::optional<ModuleId> build;
  };

  void Note(Use use);
  void WriteUses();
  void CollectRegularly();
  absl::Status CollectIfDue();

  ObjectStore& store_;
  const HousekeepingOptions options_;
  const int converter_version_;
  Quotas quotas_;

  std::mutex mutex_;
  std::condition_variable noted_;
  std::condition_variable stopped_;
  std::atomic<bool> stopping_ = false;
  std::deque<Use> waiting_;
  // The uses that have been queued since `recent_since_`.
  absl::flat_hash_set<std::string> recent_;
  std::chrono::steady_clock::time_point recent_since_ = std::chrono::steady_clock::now();

  // Two threads, so that a long pass holds up no record of use.
  std::jthread writer_;
  std::jthread collector_;
};

}  // namespace telesym
