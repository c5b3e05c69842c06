// Reads the file that `perf record` writes.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/bytes.h"
#include "core/profile/pprof.pb.h"

namespace telesym {

struct PerfData {
  // Module IDs and addresses, with a sample type for each event that has samples.
  pprof::Profile profile;
  // Sentences about what is missing. They may hold any bytes of the file's paths.
  std::vector<std::string> warnings;
};

// Whether the file starts as perf.data does, even as a variant that ReadPerfData refuses.
bool IsPerfData(Bytes file);

// A file that is cut short or damaged gives the samples before that place, and a warning. An error
// for a variant names the flag to drop.
absl::StatusOr<PerfData> ReadPerfData(Bytes file);

}  // namespace telesym
