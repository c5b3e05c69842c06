// What a handler knows of the call that it serves, whatever the transport.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "server/access/caller.h"
#include "server/cache/build_cache.h"
#include "server/worker/subprocess.h"

namespace telesym {

struct Call {
  static constexpr absl::Duration kMaxWait = absl::Seconds(60);
  // How long a call that the cache could answer waits to hear that the cache is up to date.
  static constexpr absl::Duration kMaxWaitForCheck = absl::Seconds(1);

  // When to stop waiting for builds: after `wait`, or in time to answer before the deadline.
  absl::Time EndOfWait(absl::Duration wait) const;
  // Nothing if the build is still loading at `end`, or when the call is cancelled.
  std::optional<BuildOrError> Await(const BuildCache::Ticket& ticket, absl::Time end) const;

  absl::Time deadline = absl::InfiniteFuture();
  Cancelled cancelled = [] { return false; };
  // Gives the caller's network address.
  std::function<std::string()> client = [] { return ""; };
  Caller caller = {};
};

}  // namespace telesym
