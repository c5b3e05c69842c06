// One run of `telesym-agent record`: it samples until something ends it, and writes the profiles.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cpp/options.h"

namespace telesym::cli {

struct RecordPlan {
  // With `pid` or `all`, a command only says when to stop.
  std::vector<std::string> command;
  pid_t pid = 0;
  bool all = false;
  std::string output;
  uint64_t frequency = 0;
  absl::Duration duration = absl::InfiniteDuration();
  absl::Duration interval = absl::InfiniteDuration();
  bool upload = false;
  bool symbolize = false;
};

// Returns the command's exit status if it ended by itself, and otherwise 0.
absl::StatusOr<int> RunRecording(const RecordPlan& plan, client::ClientOptions daemon);

}  // namespace telesym::cli
