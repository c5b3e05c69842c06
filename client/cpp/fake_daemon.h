// For tests: a transport whose far end is a function, so that any reply or failure can be staged.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "client/cpp/client.h"
#include "client/cpp/transport.h"

namespace telesym::client {

struct FakeCall {
  template <typename T>
  T Request(size_t index) const {
    T message;
    message.ParseFromString(requests.at(index));
    return message;
  }

  std::string method;
  // All that the call has sent so far.
  std::vector<std::string> requests;
};

// Gives a call's next response, serialized, or ends the call with an error.
using FakeDaemon = std::function<absl::StatusOr<std::string>(const FakeCall&)>;

// What a FakeDaemon gives to end a call well, with no further response.
inline absl::Status EndOfStream() { return absl::OutOfRangeError("end of stream"); }

class FakeStream final : public Stream {
 public:
  FakeStream(const FakeDaemon& daemon, absl::string_view method)
      : daemon_(daemon), call_{std::string(method.substr(method.find('/') + 1)), {}} {}

  bool Write(const Message& message, absl::Time /*deadline*/) override {
    call_.requests.push_back(message.SerializeAsString());
    return true;
  }
  bool WritesDone(absl::Time /*deadline*/) override { return true; }
  bool Read(Message& message, absl::Time /*deadline*/) override {
    const absl::StatusOr<std::string> response = daemon_(call_);
    status_ = response.status() == EndOfStream() ? absl::OkStatus() : response.status();
    return response.ok() && message.ParseFromString(*response);
  }
  absl::Status Finish(absl::Time /*deadline*/) override { return status_; }

 private:
  const FakeDaemon& daemon_;
  FakeCall call_;
  absl::Status status_;
};

class FakeTransport final : public Transport {
 public:
  explicit FakeTransport(FakeDaemon daemon) : daemon_(std::move(daemon)) {}

  absl::Status Call(const Route& route, const Message& request, Message& response,
                    absl::Time deadline) override {
    FakeStream stream(daemon_, route.method);
    stream.Write(request, deadline);
    stream.Read(response, deadline);
    return stream.Finish(deadline);
  }
  std::unique_ptr<Stream> Open(const Route& route, absl::Time /*deadline*/) override {
    return std::make_unique<FakeStream>(daemon_, route.method);
  }
  bool reached() const override { return true; }

 private:
  const FakeDaemon daemon_;
};

inline Client ClientOf(FakeDaemon daemon, ClientOptions options = {}) {
  return {std::make_unique<FakeTransport>(std::move(daemon)), std::move(options)};
}

}  // namespace telesym::client
