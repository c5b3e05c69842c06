// How slow work learns that it may stop.
#pragma once

#include <functional>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace telesym {

// Says whether the result of some slow work is no longer wanted. It is asked now and then.
using Cancelled = std::function<bool()>;

// How long such work may wait before it asks again.
inline constexpr absl::Duration kCancellationInterval = absl::Milliseconds(50);

inline bool NeverCancelled() { return false; }

inline absl::Status CallCancelled() { return absl::CancelledError("the call was cancelled"); }

}  // namespace telesym
