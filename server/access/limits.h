// How much load the daemon takes on. docs/reliability.md describes each limit.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/time/time.h"

namespace telesym {

struct Limits {
  uint64_t calls = 1024;
  uint64_t uploads = 128;
  uint64_t streams = 1024;
  uint64_t queued_loads = 100'000;
  uint64_t message_memory = uint64_t{1} << 30;
  uint64_t connections = 10'000;
  // Requests a second, by tenant. The empty name stands for each of the others, and 0 for no limit.
  std::map<std::string, uint64_t> rates;
  // These two are 0 for no limit.
  absl::Duration stall_timeout = absl::Seconds(60);
  absl::Duration idle_timeout = absl::Minutes(10);
};

}  // namespace telesym
