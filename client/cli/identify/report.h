// The outcome of a vote, as `telesym identify` prints it.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "absl/strings/string_view.h"
#include "telesym/v1/identify.pb.h"

namespace telesym::cli {

// One line. `addresses` are those that were sent, and hold the frames that `module` numbers.
std::string VoteAsJson(const v1::IdentifiedModule& module, absl::string_view name,
                       std::span<const uint64_t> addresses);

// The status and the winner, then a table of the best candidates.
std::string VoteAsText(const v1::IdentifiedModule& module, absl::string_view name);

}  // namespace telesym::cli
