// Reads a local file's module ID, as the daemon would.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "core/base/file.h"

namespace telesym::cli {

absl::StatusOr<std::string> IdOfFile(const File& file);

// `word` is an ID or else, if it cannot be one, the path of a file.
absl::StatusOr<std::string> IdOfArgument(const std::string& word);

// Whether it is a mapping of R8 or ProGuard that the daemon would take.
bool IsMappingFile(const File& file);

}  // namespace telesym::cli
