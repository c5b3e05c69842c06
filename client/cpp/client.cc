#include "client/cpp/client.h"

#include <utility>

#include "client/cpp/connection.h"
#include "client/cpp/lookup.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"

namespace telesym::client {

absl::StatusOr<Client> Client::Create(ClientOptions options) {
  ASSIGN_OR_RETURN(std::unique_ptr<Transport> transport, NewGrpcTransport(options.server));
  return Client(std::move(transport), std::move(options));
}

Client::Client(std::unique_ptr<Transport> transport, ClientOptions options)
    : connection_(std::make_shared<Connection>(std::move(transport), std::move(options))) {}

absl::StatusOr<std::vector<ModuleAnswers>> Client::Symbolize(
    std::span<const v1::Module> modules, const SymbolizeOptions& options) const {
  Session session = NewSession();
  return LookUp(modules, options, connection_->timeout(), [&](const Batch& batch) {
    return batch.whole && !session.stream_ ? session.SendAlone(batch) : session.SendOnStream(batch);
  });
}

absl::StatusOr<v1::Build> Client::GetBuild(absl::string_view id, bool wait) const {
  const absl::Time deadline = connection_->Deadline();
  v1::GetBuildRequest request;
  request.set_id(ValidUtf8(id));
  request.set_wait(wait);
  v1::GetBuildResponse response;
  RETURN_IF_ERROR(connection_->Call("ArtifactService/GetBuild", request, response, deadline));
  // The daemon waits for a minute at most.
  for (Backoff backoff; wait && response.build().index().status() == v1::MODULE_STATUS_PENDING &&
                        backoff.Pause(deadline);) {
    v1::GetBuildResponse later;
    const absl::Status status =
        connection_->Call("ArtifactService/GetBuild", request, later, deadline);
    if (absl::IsDeadlineExceeded(status)) break;
    RETURN_IF_ERROR(status);
    response = std::move(later);
  }
  return std::move(*response.mutable_build());
}

absl::Status Client::ListBuilds(absl::FunctionRef<absl::Status(const v1::Build&)> visit) const {
  v1::ListBuildsRequest request;
  request.set_page_size(1000);
  do {
    v1::ListBuildsResponse page;
    RETURN_IF_ERROR(
        connection_->Call("ArtifactService/ListBuilds", request, page, connection_->Deadline()));
    if (!page.next_page_token().empty() && page.next_page_token() == request.page_token()) {
      return MalformedReply("a page leads back to itself");
    }
    for (const v1::Build& build : page.builds()) RETURN_IF_ERROR(visit(build));
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return absl::OkStatus();
}

absl::StatusOr<std::string> Client::DeleteBuild(absl::string_view id) const {
  v1::DeleteBuildRequest request;
  request.set_id(ValidUtf8(id));
  v1::DeleteBuildResponse response;
  RETURN_IF_ERROR(
      connection_->Call("ArtifactService/DeleteBuild", request, response, connection_->Deadline()));
  return response.id();
}

}  // namespace telesym::client
