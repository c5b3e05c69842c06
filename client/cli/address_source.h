// Hands a command its addresses in batches, from its arguments or from a stream.
#pragma once

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace telesym::cli {

using BatchHandler = absl::FunctionRef<absl::Status(std::span<const uint64_t>)>;

// Handles `arguments`, or if there are none, the list on standard input. A batch is what has
// already arrived, so a pipe is answered line by line and a file in bulk. It is never empty.
absl::Status ForEachBatch(std::span<const uint64_t> arguments, BatchHandler handle);

}  // namespace telesym::cli
