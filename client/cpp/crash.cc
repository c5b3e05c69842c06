#include "client/cpp/crash.h"

#include <algorithm>
#include <utility>

#include "client/cpp/connection.h"
#include "core/base/status_macros.h"

namespace telesym::client {

absl::StatusOr<CrashClient> CrashClient::Create(ClientOptions client, v1::CrashOptions options) {
  ASSIGN_OR_RETURN(std::unique_ptr<Transport> transport,
                   NewGrpcTransport(client.server, client.credentials));
  return CrashClient(std::make_unique<Connection>(std::move(transport), std::move(client)),
                     std::move(options));
}

CrashClient::CrashClient(std::unique_ptr<Connection> connection, v1::CrashOptions options)
    : connection_(std::move(connection)), options_(std::move(options)) {}
CrashClient::CrashClient(CrashClient&&) noexcept = default;
CrashClient::~CrashClient() = default;

absl::StatusOr<v1::SymbolizedReport> CrashClient::Symbolize(std::string report) const {
  v1::SymbolizeCrashRequest request;
  request.set_report(std::move(report));
  *request.mutable_options() = options_;
  v1::SymbolizeCrashResponse response;
  RETURN_IF_ERROR(connection_->CallUntilDone("CrashService/SymbolizeCrash", request, response,
                                             [&] { return response.report().ask_again(); }));
  return std::move(*response.mutable_report());
}

absl::StatusOr<v1::SymbolizedReport> CrashClient::Follow(v1::SymbolizeLogRequest part) {
  *part.mutable_options() = options_;
  part.set_lines_before(lines_);
  lines_ += std::ranges::count(part.text(), '\n');
  v1::SymbolizeLogResponse response;
  const absl::Time deadline = connection_->Deadline();
  RETURN_IF_ERROR(connection_->Retry(deadline, [&] {
    return connection_->Exchange("CrashService/SymbolizeLog", stream_, part, response, deadline);
  }));
  return std::move(*response.mutable_report());
}

}  // namespace telesym::client
