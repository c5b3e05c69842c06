// The settings of quotas, retention and collection.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace telesym {

struct HousekeepingOptions {
  // In bytes, by tenant. The empty name stands for every tenant that has none of its own.
  std::map<std::string, uint64_t> quotas;
  // Each is infinite when it is off.
  absl::Duration retain = absl::InfiniteDuration();
  absl::Duration interval = absl::Hours(24);
  absl::Duration grace = absl::Hours(24);
};

// Those of `telesymd verify`.
struct VerifyOptions {
  bool repair = false;
  bool quick = false;
  bool json = false;
};

// Takes "90d" or a time such as "1h30m", in any letter case.
absl::StatusOr<absl::Duration> ParseGrace(absl::string_view text);
// These also take "off" and "0", and refuse a time so short that it must be a slip.
absl::StatusOr<absl::Duration> ParseInterval(absl::string_view text);
absl::StatusOr<absl::Duration> ParseRetention(absl::string_view text);

}  // namespace telesym
