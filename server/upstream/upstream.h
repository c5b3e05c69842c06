// Fetches unknown builds from debuginfod servers. docs/upstream.md describes it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace telesym {

class Libraries;
class WorkerPool;

class Upstream {
 public:
  struct Options {
    // In the order to ask them. They may hold credentials.
    std::vector<std::string> urls;
    // These two are for one file.
    uint64_t max_size = uint64_t{4} << 30;
    absl::Duration timeout = absl::Minutes(10);
    absl::Duration miss_lifetime = absl::Minutes(10);
    // How long a fault of a server, or of one of its files, makes unknown builds UNAVAILABLE.
    absl::Duration give_up_after = absl::Minutes(5);
  };

  // Sets the hook `fetch`, and adds to `used`, so call it after all else that sets hooks. With no
  // URLs it does nothing. The result must be destroyed before `libraries`.
  static absl::StatusOr<std::unique_ptr<Upstream>> Start(Libraries& libraries, WorkerPool& workers,
                                                         const Options& options);
  // Stops, and waits for the threads.
  ~Upstream();

  // Cancels the fetches. Lookups that wait for one, now or later, get UNAVAILABLE.
  void Stop();

 private:
  class Queue;

  explicit Upstream(std::shared_ptr<Queue> queue) : queue_(std::move(queue)) {}

  // Shared with the hooks, which the libraries' threads call until the libraries are destroyed.
  const std::shared_ptr<Queue> queue_;
};

}  // namespace telesym
