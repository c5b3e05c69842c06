// Reads the profile that a command is given.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "core/profile/pprof.pb.h"

namespace telesym::cli {

// `path` is a pprof file or a perf.data, or "-" for standard input. The profile is checked. Damage
// that leaves some of it sound is a warning on standard error.
absl::StatusOr<pprof::Profile> ReadProfile(const std::string& path);

// What messages call the input.
inline std::string InputName(const std::string& path) { return path == "-" ? "stdin" : path; }

}  // namespace telesym::cli
