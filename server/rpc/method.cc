#include "server/rpc/method.h"

#include <vector>

namespace telesym {
namespace {

std::vector<Method>& Table() {
  static std::vector<Method> methods;
  return methods;
}

}  // namespace

absl::Status ReplyTooLarge() {
  return absl::ResourceExhaustedError("the reply passes the limit of 64 MiB; send fewer addresses");
}

absl::Status MalformedRequest(const google::protobuf::MessageLite& request) {
  return absl::InvalidArgumentError("the request is not a valid " + request.GetTypeName());
}

absl::Status ReadRequest(Messages& messages, google::protobuf::MessageLite& request) {
  return messages.Read(request) ? absl::OkStatus() : MalformedRequest(request);
}

absl::Status WriteResponse(Messages& messages, const google::protobuf::MessageLite& response) {
  return messages.Write(response) ? absl::OkStatus() : CallCancelled();
}

MethodRegistration::MethodRegistration(std::initializer_list<Method> methods) {
  Table().insert(Table().end(), methods);
}

std::span<const Method> AllMethods() { return Table(); }

}  // namespace telesym
