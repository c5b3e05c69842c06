// A transport, and the policy for retrying on it.
#pragma once

#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/time/clock.h"
#include "client/cpp/options.h"
#include "client/cpp/transport.h"
#include "core/base/status_macros.h"

namespace telesym::client {

// Pauses that grow, with jitter so that a fleet does not come back all at once.
class Backoff {
 public:
  // Sleeps and returns true, unless that would leave no time for an attempt before `deadline`.
  bool Pause(absl::Time deadline);

 private:
  absl::Duration next_ = absl::Milliseconds(50);
};

// Thread-safe.
class Connection {
 public:
  Connection(std::unique_ptr<Transport> transport, ClientOptions options)
      : transport_(std::move(transport)), options_(std::move(options)) {}

  Transport& transport() const { return *transport_; }
  absl::Duration timeout() const { return options_.timeout; }
  // The deadline of a call that starts now.
  absl::Time Deadline() const { return absl::Now() + options_.timeout; }

  // Whether to try again after `status`; if so, it pauses first. A daemon that was never reached
  // is not waited for, since the address is more likely wrong than the daemon restarting.
  bool PauseToRetry(const absl::Status& status, Backoff& backoff, absl::Time deadline) const;

  // Runs `attempt` until PauseToRetry says no.
  absl::Status Retry(absl::Time deadline, absl::FunctionRef<absl::Status()> attempt) const;

  // A unary call, with retries.
  absl::Status Call(absl::string_view method, const Message& request, Message& response,
                    absl::Time deadline) const;

  // Makes a unary call again while its response is `unfinished`, since the daemon waits for a
  // minute at most. If time runs out, the last response stands.
  absl::Status CallUntilDone(absl::string_view method, const Message& request, Message& response,
                             absl::FunctionRef<bool()> unfinished) const;

  // One request and its response on `stream`, which is opened if null, and made null if it fails.
  absl::Status Exchange(absl::string_view method, std::unique_ptr<Stream>& stream,
                        const Message& request, Message& response, absl::Time deadline) const;

 private:
  const std::unique_ptr<Transport> transport_;
  const ClientOptions options_;
};

}  // namespace telesym::client
