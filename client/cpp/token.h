// Takes in a bearer token as people paste and save it. No message quotes one.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace telesym::client {

// The token without the blanks and line ends around it. It may be empty.
absl::StatusOr<std::string> ParseToken(absl::string_view text);

// The one token in a file or pipe.
absl::StatusOr<std::string> ReadToken(const std::string& path);

}  // namespace telesym::client
