// Hands a command its addresses in batches, from its arguments or from a stream.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "telesym/v1/module.pb.h"

namespace telesym::cli {

using BatchHandler = absl::FunctionRef<absl::Status(std::span<const uint64_t>)>;

// Handles `arguments`, or if there are none, the list on standard input. A batch is what has
// already arrived, so a pipe is answered line by line and a file in bulk. It is never empty.
absl::Status ForEachBatch(std::span<const uint64_t> arguments, BatchHandler handle);

// The value of `--input`.
absl::StatusOr<v1::AddressKind> ParseAddressKind(const std::string& text);

}  // namespace telesym::cli
