// Serves routes over HTTP or HTTPS, through libmicrohttpd, with a thread for each connection.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/access/address.h"
#include "server/access/watchdog.h"
#include "server/http/options.h"
#include "server/http/route.h"

namespace telesym::http {

// Destroying it cancels the requests under way, and waits for their threads.
class Server {
 public:
  // `needs_tokens` says that the routes ask for tokens, which no other site's page has.
  // `watchdog` must outlive the server.
  static absl::StatusOr<std::unique_ptr<Server>> Start(std::vector<Route> routes, bool needs_tokens,
                                                       const ListenAddress& address, const Tls& tls,
                                                       const Options& options, Watchdog& watchdog);

  virtual ~Server() = default;

  // With the real port.
  virtual std::string address() const = 0;

  // From now on, all new requests but probes get 503.
  virtual void BeginDrain() = 0;
  // Waits until the requests under way have been answered, or for `deadline`.
  virtual void FinishDrain(absl::Time deadline) = 0;
};

}  // namespace telesym::http
