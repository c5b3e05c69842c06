// Makes bytes from a file or a user safe to show.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace telesym {

// Replaces what is not UTF-8 with U+FFFD, as protobuf strings and JSON require.
std::string ValidUtf8(absl::string_view bytes);

// ValidUtf8 with control characters written as \xNN, so that a name cannot drive a terminal or
// forge a log line.
std::string Printable(absl::string_view bytes);

}  // namespace telesym
