// Reads a file or a pipe as its bytes arrive.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace telesym::cli {

// Whether a read would not block, or comes to that within `wait`.
bool InputIsReady(int fd, absl::Duration wait);

// Waits for some input. The result is empty at the end.
absl::StatusOr<std::string> ReadSome(int fd);

}  // namespace telesym::cli
