#include "server/store/parallel.h"

#include <algorithm>
#include <atomic>

#include "core/base/parallel.h"

namespace telesym {

absl::Status InParallel(int threads, size_t count, absl::FunctionRef<absl::Status(size_t)> job) {
  std::atomic<bool> failed = false;
  absl::Status result;
  ParallelFor(threads, count, [&](size_t i) {
    if (failed) return;
    absl::Status status = job(i);
    if (!status.ok() && !failed.exchange(true)) result = std::move(status);
  });
  return result;
}

absl::Status InParallel(size_t count, absl::FunctionRef<absl::Status(size_t)> job) {
  constexpr size_t kMaxThreads = 16;
  // A thread costs more than a few reads of a local store.
  constexpr size_t kJobsPerThread = 4;
  return InParallel(std::clamp<size_t>(count / kJobsPerThread, 1, kMaxThreads), count, job);
}

}  // namespace telesym
