// Reads a local file's module ID, as the daemon would.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "core/base/file.h"

namespace telesym::cli {

absl::StatusOr<std::string> IdOfFile(const File& file);

// Whether it is a mapping of R8 or ProGuard that the daemon would take.
bool IsMappingFile(const File& file);

}  // namespace telesym::cli
