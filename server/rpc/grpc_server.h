// Serves the API over gRPC, with the standard health and reflection services.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/access/address.h"
#include "server/access/watchdog.h"
#include "server/rpc/gateway.h"

namespace telesym {

class GrpcServer {
 public:
  // Call it once in a process. `gateway` and `watchdog` must outlive the server.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(const Gateway& gateway,
                                                           Watchdog& watchdog,
                                                           const ListenAddress& address,
                                                           const Tls& tls);

  virtual ~GrpcServer() = default;

  // With the real port.
  virtual std::string address() const = 0;

  // Refuses new calls, ends streams between requests, and waits for the calls under way. Those that
  // take longer than `limit` are cancelled. Clients see UNAVAILABLE, and so may go elsewhere.
  virtual void Drain(absl::Duration limit) = 0;
};

}  // namespace telesym
