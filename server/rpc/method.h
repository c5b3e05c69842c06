// The table of the API's methods, which a transport serves. Each handler registers itself.
#pragma once

#include <functional>
#include <span>

#include "absl/status/status.h"
#include "google/protobuf/message.h"
#include "server/cache/library.h"
#include "server/rpc/call.h"

namespace telesym {

inline constexpr int kMaxMessageSize = 64 << 20;

absl::Status ReplyTooLarge();
absl::Status MalformedRequest(const google::protobuf::MessageLite& request);

// A call's messages. A unary call has one to read, and takes one.
class Messages {
 public:
  // False at the end of the requests.
  virtual bool Read(google::protobuf::MessageLite& request) = 0;
  // False if nobody is listening.
  virtual bool Write(const google::protobuf::MessageLite& response) = 0;

 protected:
  ~Messages() = default;
};

struct Method {
  // Gives the type of its request, and so its name and shape: see proto/method.h.
  const google::protobuf::Descriptor* (*request)();
  // Called from many threads at once.
  std::function<absl::Status(Library&, const Call&, Messages&)> serve;
};

// Reads the one request of a call.
absl::Status ReadRequest(Messages& messages, google::protobuf::MessageLite& request);
absl::Status WriteResponse(Messages& messages, const google::protobuf::MessageLite& response);

template <typename Request, typename Response>
Method Unary(absl::Status (*handler)(Library&, const Request&, const Call&, Response&)) {
  return {Request::descriptor, [handler](Library& library, const Call& call, Messages& messages) {
            Request request;
            Response response;
            absl::Status status = ReadRequest(messages, request);
            if (status.ok()) status = handler(library, request, call, response);
            return status.ok() ? WriteResponse(messages, response) : status;
          }};
}

// At namespace scope, in a library with `alwayslink`, adds methods to the daemon.
struct MethodRegistration {
  MethodRegistration(std::initializer_list<Method> methods);
};

std::span<const Method> AllMethods();

}  // namespace telesym
