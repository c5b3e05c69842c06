// Serves the API over gRPC, with the standard health and reflection services.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/cache/library.h"

namespace telesym {

class GrpcServer {
 public:
  struct Options {
    std::string address = "127.0.0.1:7433";  // Port 0 asks for a free one.
  };

  // Call it once in a process. `library` must outlive the server.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(Library& library,
                                                           const Options& options);

  virtual ~GrpcServer() = default;

  // With the real port.
  virtual std::string address() const = 0;

  // Refuses new calls, ends streams between requests, and waits for the calls under way. Those that
  // take longer than `limit` are cancelled. Clients see UNAVAILABLE, and so may go elsewhere.
  virtual void Drain(absl::Duration limit) = 0;
};

}  // namespace telesym
