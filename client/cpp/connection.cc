#include "client/cpp/connection.h"

#include <algorithm>

#include "absl/random/random.h"
#include "absl/strings/ascii.h"
#include "core/base/module_id.h"
#include "telesym/v1/artifacts.pb.h"
#include "telesym/v1/symbolizer.pb.h"

namespace telesym::client {
namespace {

// The ID in a request of one of these types, if it has exactly one.
template <typename Request, typename... Others>
absl::string_view OnlyId(const Message& message) {
  if (const auto* request = dynamic_cast<const Request*>(&message)) {
    if constexpr (requires { request->modules(); }) {
      return request->modules_size() == 1 ? request->modules(0).id() : absl::string_view();
    } else {
      return request->id();
    }
  }
  if constexpr (sizeof...(Others) > 0) return OnlyId<Others...>(message);
  return {};
}

// A proxy that hashes on the module sends all its lookups to the replica that has it open.
Route RouteOf(absl::string_view method, const Message& request) {
  const absl::string_view text = OnlyId<v1::SymbolizeColumnsRequest, v1::SymbolizeRequest,
                                        v1::FindFunctionRequest, v1::GetBuildRequest>(request);
  const absl::StatusOr<ModuleId> id = ModuleId::Parse(text);
  return {method, id.ok() ? absl::AsciiStrToLower(id->ToString()) : ""};
}

}  // namespace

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
  const Route route = RouteOf(method, request);
  return Retry(deadline, [&] { return transport_->Call(route, request, response, deadline); });
}

absl::Status Connection::CallUntilDone(absl::string_view method, const Message& request,
                                       Message& response,
                                       absl::FunctionRef<bool()> unfinished) const {
  const absl::Time deadline = Deadline();
  RETURN_IF_ERROR(Call(method, request, response, deadline));
  for (Backoff backoff; unfinished() && backoff.Pause(deadline);) {
    const std::unique_ptr<Message> later(response.New());
    const absl::Status status = Call(method, request, *later, deadline);
    if (absl::IsDeadlineExceeded(status)) break;
    RETURN_IF_ERROR(status);
    response.Clear();
    response.CheckTypeAndMergeFrom(*later);
  }
  return absl::OkStatus();
}

absl::Status Connection::Exchange(absl::string_view method, std::unique_ptr<Stream>& stream,
                                  const Message& request, Message& response,
                                  absl::Time deadline) const {
  if (!stream) stream = transport_->Open(RouteOf(method, request), deadline);
  if (stream->Write(request, deadline) && stream->Read(response, deadline)) return absl::OkStatus();
  RETURN_IF_ERROR(std::exchange(stream, nullptr)->Finish(deadline));
  return absl::UnavailableError("the daemon closed the stream");
}

}  // namespace telesym::client
