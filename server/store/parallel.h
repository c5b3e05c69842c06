// Overlaps requests to a store, each of which may take a round trip.
#pragma once

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace telesym {

// Calls `job` with the numbers below `count`, starting them in order. None is started after one has
// failed, and the first failure is returned.
absl::Status InParallel(int threads, size_t count, absl::FunctionRef<absl::Status(size_t)> job);
// For small requests, on up to 16 threads.
absl::Status InParallel(size_t count, absl::FunctionRef<absl::Status(size_t)> job);

}  // namespace telesym
