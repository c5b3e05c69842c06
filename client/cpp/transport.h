// Carries messages to a daemon and back. It keeps gRPC out of the rest of the library.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "client/cpp/options.h"
#include "google/protobuf/message_lite.h"

namespace telesym::client {

using Message = google::protobuf::MessageLite;

// A streaming call, cancelled on destruction or when a step passes its deadline.
class Stream {
 public:
  virtual ~Stream() = default;

  // These return false once the call has ended; Finish then says why.
  virtual bool Write(const Message& message, absl::Time deadline) = 0;
  virtual bool WritesDone(absl::Time deadline) = 0;
  virtual bool Read(Message& message, absl::Time deadline) = 0;

  // The call's outcome. It is the last step.
  virtual absl::Status Finish(absl::Time deadline) = 0;
};

// Where a call goes.
struct Route {
  // Named within telesym.v1, as in "ArtifactService/GetBuild".
  absl::string_view method;
  // The `telesym-module` header, in printable ASCII; empty for none.
  std::string module = {};
};

// Thread-safe.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual absl::Status Call(const Route& route, const Message& request, Message& response,
                            absl::Time deadline) = 0;
  // `deadline` is for opening the stream, which must not outlive the transport.
  virtual std::unique_ptr<Stream> Open(const Route& route, absl::Time deadline) = 0;

  // Whether a daemon has ever been there.
  virtual bool reached() const = 0;
};

// Fails unless `address` is HOST:PORT.
absl::Status CheckAddress(absl::string_view address);

// gRPC to `address` and nowhere else. It connects on first use. A TLS handshake that can never
// succeed fails a call with UNAUTHENTICATED.
absl::StatusOr<std::unique_ptr<Transport>> NewGrpcTransport(const std::string& address,
                                                            const Credentials& credentials = {});

// Ends gRPC's own log, for the whole process. It repeats what statuses say, and its traces hold
// tokens.
void SilenceGrpc();

}  // namespace telesym::client
