// The clock of the records: nanoseconds of CLOCK_MONOTONIC.
#pragma once

#include <cstdint>
#include <ctime>

#include "absl/time/time.h"

namespace telesym::profiler {

inline uint64_t Now(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now = {};
  clock_gettime(clock, &now);
  return absl::ToInt64Nanoseconds(absl::DurationFromTimespec(now));
}

inline absl::Time WallTime(uint64_t time) {
  return absl::FromUnixNanos(static_cast<int64_t>(Now(CLOCK_REALTIME) - Now() + time));
}

}  // namespace telesym::profiler
