#include "server/store/parallel.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

namespace telesym {
namespace {

constexpr size_t kMaxThreads = 16;
// A thread costs more than a few reads of a local store.
constexpr size_t kJobsPerThread = 4;

}  // namespace

absl::Status InParallel(size_t count, absl::FunctionRef<absl::Status(size_t)> job) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  absl::Status result;
  const auto work = [&] {
    for (size_t i = 0; (i = next++) < count;) {
      const absl::Status status = job(i);
      if (status.ok()) continue;
      next = count;
      const std::lock_guard lock(mutex);
      result.Update(status);
    }
  };
  {
    std::vector<std::jthread> others(std::clamp<size_t>(count / kJobsPerThread, 1, kMaxThreads) -
                                     1);
    for (std::jthread& thread : others) thread = std::jthread(work);
    work();
  }
  return result;
}

}  // namespace telesym
