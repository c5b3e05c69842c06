// One pass over a store: it expires idle builds, removes what nothing needs, and restores pointers.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/base/cancelled.h"
#include "server/housekeeping/options.h"
#include "server/store/object_store.h"

namespace telesym {

struct Pass {
  int converter_version = 0;
  bool dry_run = false;
  // Told of each thing that is done, or would be. `notable` is set for what cannot be undone.
  std::function<void(const std::string& line, bool notable)> report;
  Cancelled cancelled = NeverCancelled;
};

// Safe beside any number of daemons and other passes. A failure in one tenant does not stop the
// others, and the first is returned.
absl::Status Collect(ObjectStore& store, const HousekeepingOptions& options, const Pass& pass);

// Those that have anything in the store.
absl::StatusOr<std::vector<std::string>> ListTenants(ObjectStore& store);

// The time by the clock that stamps the store's objects. It takes a write.
absl::StatusOr<absl::Time> StoreTime(ObjectStore& store);

// A daemon writes this now and then while it serves the tenant, so that others keep its indexes.
std::string ConverterKey(const std::string& tenant, int converter_version);

// The folder of what housekeeping knows of the whole store. No tenant's name has a dot.
inline constexpr char kHousekeepingFolder[] = "telesym.housekeeping/";

}  // namespace telesym
