#include "server/rpc/call.h"

#include <algorithm>

#include "absl/time/clock.h"

namespace telesym {

absl::Time Call::EndOfWait(absl::Duration wait) const {
  const absl::Time now = absl::Now();
  const absl::Duration time_to_answer = std::min((deadline - now) / 4, absl::Seconds(1));
  return std::min(now + std::min(wait, kMaxWait), deadline - time_to_answer);
}

std::optional<BuildOrError> Call::Await(const BuildCache::Ticket& ticket, absl::Time end) const {
  if (!ticket.load.valid()) return ticket.build;
  do {
    const absl::Duration wait =
        std::clamp(end - absl::Now(), absl::ZeroDuration(), kCancellationInterval);
    if (ticket.load.wait_for(absl::ToChronoNanoseconds(wait)) == std::future_status::ready) {
      return ticket.load.get();
    }
  } while (absl::Now() < end && !cancelled());
  if (ticket.build) return ticket.build;
  return std::nullopt;
}

}  // namespace telesym
