// Keeps count of the bytes in each tenant's blobs, and refuses files that would pass its quota.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "server/catalog/catalog.h"

namespace telesym {

// Thread-safe. A tenant with no quota is never measured.
class Quotas {
 public:
  // `limits` is as in HousekeepingOptions.
  Quotas(ObjectStore& store, std::map<std::string, uint64_t> limits)
      : store_(store), limits_(std::move(limits)) {}

  // An upload is counted against other uploads, and a contribution against everything.
  absl::Status Admit(const std::string& tenant, const FileRecord& file);
  void Count(const std::string& tenant, const Catalog::Change& change);

 private:
  using Clock = std::chrono::steady_clock;

  struct Use {
    uint64_t uploaded = 0;
    uint64_t contributed = 0;
    // When the last measurement began, and how long it took.
    Clock::time_point measured = Clock::time_point::min();
    Clock::duration cost = {};
  };
  struct Account {
    std::mutex measuring;
    Use use;  // Under `mutex_`.
  };

  // The use as measured at `since` or later, with this daemon's changes after that.
  absl::StatusOr<Use> UseSince(const std::string& tenant, Clock::time_point since);

  ObjectStore& store_;
  const std::map<std::string, uint64_t> limits_;
  std::mutex mutex_;
  std::map<std::string, Account> accounts_;
};

}  // namespace telesym
