// Carries messages to a daemon and back. It keeps gRPC out of the rest of the library.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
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

// Thread-safe. A `method` is named within telesym.v1, as in "ArtifactService/GetBuild".
class Transport {
 public:
  virtual ~Transport() = default;

  virtual absl::Status Call(absl::string_view method, const Message& request, Message& response,
                            absl::Time deadline) = 0;
  // `deadline` is for opening the stream, which must not outlive the transport.
  virtual std::unique_ptr<Stream> Open(absl::string_view method, absl::Time deadline) = 0;

  // Whether a daemon has ever been there.
  virtual bool reached() const = 0;
};

// Fails unless `address` is HOST:PORT.
absl::Status CheckAddress(absl::string_view address);

// Plain-text gRPC to `address` and nowhere else. It connects on first use.
absl::StatusOr<std::unique_ptr<Transport>> NewGrpcTransport(const std::string& address);

}  // namespace telesym::client
