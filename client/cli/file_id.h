// Reads a local file's module ID, as the daemon would.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "core/base/file.h"

namespace telesym::cli {

absl::StatusOr<std::string> IdOfFile(const File& file);

}  // namespace telesym::cli
