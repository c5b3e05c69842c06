#include "client/cpp/connection.h"

#include <algorithm>

#include "absl/random/random.h"

namespace telesym::client {

bool Backoff::Pause(absl::Time deadline) {
  constexpr absl::Duration kLongest = absl::Seconds(2);
  const absl::Duration pause = next_ * absl::Uniform(absl::BitGen(), 0.5, 1.0);
  if (absl::Now() + 2 * pause >= deadline) return false;
  absl::SleepFor(pause);
  next_ = std::min(2 * next_, kLongest);
  return true;
}

bool Connection::PauseToRetry(const absl::Status& status, Backoff& backoff,
                              absl::Time deadline) const {
  if (!absl::IsUnavailable(status) || !transport_->reached() || !backoff.Pause(deadline)) {
    return false;
  }
  if (options_.on_retry) options_.on_retry(status);
  return true;
}

absl::Status Connection::Retry(absl::Time deadline,
                               absl::FunctionRef<absl::Status()> attempt) const {
  absl::Status status = attempt();
  for (Backoff backoff; PauseToRetry(status, backoff, deadline);) {
    absl::Status next = attempt();
    // What used up the time says more than that it ran out.
    if (absl::IsDeadlineExceeded(next)) break;
    status = std::move(next);
  }
  return status;
}

absl::Status Connection::Call(absl::string_view method, const Message& request, Message& response,
                              absl::Time deadline) const {
  return Retry(deadline, [&] { return transport_->Call(method, request, response, deadline); });
}

absl::Status Connection::Exchange(absl::string_view method, std::unique_ptr<Stream>& stream,
                                  const Message& request, Message& response,
                                  absl::Time deadline) const {
  if (!stream) stream = transport_->Open(method, deadline);
  if (stream->Write(request, deadline) && stream->Read(response, deadline)) return absl::OkStatus();
  RETURN_IF_ERROR(std::exchange(stream, nullptr)->Finish(deadline));
  return absl::UnavailableError("the daemon closed the stream");
}

}  // namespace telesym::client
