// Writes an index as a Gsym file, version 1.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/index/index.h"

namespace telesym::gsym {

// `uuid` is the build ID's raw bytes; one of over 20 is left out. Fails with FAILED_PRECONDITION if
// the index names no code or the format cannot hold it. The index may be forged: time and memory
// stay proportional to its size.
absl::StatusOr<std::string> Write(const Index& index, absl::string_view uuid);

}  // namespace telesym::gsym
