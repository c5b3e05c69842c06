// Reads a local file's module ID, as the daemon would.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace telesym::cli {

// An error starts with the path.
absl::StatusOr<std::string> IdOfFile(const std::string& path);

}  // namespace telesym::cli
