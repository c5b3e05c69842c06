#include "client/cpp/client.h"

#include <unistd.h>

#include <utility>

#include "client/cpp/connection.h"
#include "client/cpp/lookup.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "proto/method.h"

namespace telesym::client {
namespace {

absl::Status TryExport(const Connection& connection, const v1::ExportBuildRequest& request,
                       const File& out) {
  if (ftruncate(out.fd(), 0) != 0 || lseek(out.fd(), 0, SEEK_SET) != 0) {
    return ErrnoError("cannot empty the file to export to");
  }
  const std::unique_ptr<Stream> stream =
      connection.transport().Open({"ArtifactService/ExportBuild"}, connection.Deadline());
  // If these fail, the stream's status says why.
  if (stream->Write(request, connection.Deadline())) stream->WritesDone(connection.Deadline());
  for (v1::ExportBuildResponse response; stream->Read(response, connection.Deadline());) {
    RETURN_IF_ERROR(out.Write(AsBytes(response.data())));
  }
  return stream->Finish(connection.Deadline());
}

}  // namespace

absl::StatusOr<Client> Client::Create(ClientOptions options) {
  ASSIGN_OR_RETURN(std::unique_ptr<Transport> transport,
                   NewGrpcTransport(options.server, options.credentials));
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

absl::StatusOr<v1::FindFunctionResponse> Client::FindFunction(
    v1::FindFunctionRequest request) const {
  request.set_id(ValidUtf8(request.id()));
  request.set_name(ValidUtf8(request.name()));
  return Call<v1::FindFunctionResponse>(request, [](const v1::FindFunctionResponse& response) {
    const v1::ModuleStatus status = response.result().status();
    return status == v1::MODULE_STATUS_PENDING || status == v1::MODULE_STATUS_UNAVAILABLE;
  });
}

absl::StatusOr<v1::Build> Client::GetBuild(absl::string_view id, bool wait) const {
  v1::GetBuildRequest request;
  request.set_id(ValidUtf8(id));
  request.set_wait(wait);
  const auto pending = [wait](const v1::GetBuildResponse& response) {
    return wait && response.build().index().status() == v1::MODULE_STATUS_PENDING;
  };
  ASSIGN_OR_RETURN(v1::GetBuildResponse response, Call<v1::GetBuildResponse>(request, pending));
  return std::move(*response.mutable_build());
}

absl::Status Client::ExportBuild(absl::string_view id, const File& out) const {
  v1::ExportBuildRequest request;
  request.set_id(ValidUtf8(id));
  return connection_->Retry(connection_->Deadline(),
                            [&] { return TryExport(*connection_, request, out); });
}

absl::Status Client::ListBuilds(absl::FunctionRef<absl::Status(const v1::Build&)> visit) const {
  v1::ListBuildsRequest request;
  // On S3 each build costs the daemon a request, and a page must come within the timeout.
  request.set_page_size(200);
  do {
    ASSIGN_OR_RETURN(const auto page, Call<v1::ListBuildsResponse>(request));
    if (!page.next_page_token().empty() && page.next_page_token() == request.page_token()) {
      return MalformedReply("a page leads back to itself");
    }
    for (const v1::Build& build : page.builds()) RETURN_IF_ERROR(visit(build));
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return absl::OkStatus();
}

absl::Status Client::CallUntilDone(const google::protobuf::Message& request,
                                   google::protobuf::Message& response,
                                   absl::FunctionRef<bool()> unfinished) const {
  const google::protobuf::MethodDescriptor* method = MethodTaking(*request.GetDescriptor());
  if (method == nullptr || method->output_type() != response.GetDescriptor() ||
      method->client_streaming() || method->server_streaming()) {
    return absl::InvalidArgumentError(absl::StrCat("no unary call takes a ", request.GetTypeName(),
                                                   " and gives a ", response.GetTypeName()));
  }
  return connection_->CallUntilDone(absl::StrCat(method->service()->name(), "/", method->name()),
                                    request, response, unfinished);
}

absl::StatusOr<std::string> Client::DeleteBuild(absl::string_view id) const {
  v1::DeleteBuildRequest request;
  request.set_id(ValidUtf8(id));
  ASSIGN_OR_RETURN(const auto response, Call<v1::DeleteBuildResponse>(request));
  return response.id();
}

}  // namespace telesym::client
