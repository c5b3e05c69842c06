#include "client/cpp/session.h"

#include <utility>

#include "client/cpp/connection.h"
#include "client/cpp/lookup.h"
#include "core/base/status_macros.h"

namespace telesym::client {
namespace {

// The daemon should reset a stream's tables well before this. If not, a new stream does.
constexpr size_t kMaxTablesSize = size_t{512} << 20;

absl::StatusOr<Reply> TakeReply(v1::Columns& columns, const std::shared_ptr<Tables>& tables) {
  RETURN_IF_ERROR(tables->Append(columns));
  return Reply{std::move(*columns.mutable_modules()), tables};
}

}  // namespace

Session::Session(std::shared_ptr<const Connection> connection)
    : connection_(std::move(connection)) {}
Session::Session(Session&&) noexcept = default;
Session::~Session() = default;

absl::StatusOr<std::vector<ModuleAnswers>> Session::Symbolize(std::span<const v1::Module> modules,
                                                              const SymbolizeOptions& options) {
  return LookUp(modules, options, connection_->timeout(),
                [this](const Batch& batch) { return SendOnStream(batch); });
}

absl::StatusOr<Reply> Session::SendAlone(const Batch& batch) {
  v1::SymbolizeColumnsResponse response;
  RETURN_IF_ERROR(connection_->Call("SymbolizerService/SymbolizeColumns", batch.request, response,
                                    batch.deadline));
  return TakeReply(*response.mutable_columns(), std::make_shared<Tables>());
}

absl::StatusOr<Reply> Session::SendOnStream(const Batch& batch) {
  v1::SymbolizeStreamResponse response;
  RETURN_IF_ERROR(connection_->Retry(batch.deadline, [&] { return TryStream(batch, response); }));
  // Earlier answers may still hold the old tables.
  if (!tables_ || response.columns().reset_tables()) tables_ = std::make_shared<Tables>();
  absl::StatusOr<Reply> reply = TakeReply(*response.mutable_columns(), tables_);
  if (!reply.ok() || tables_->memory_size() > kMaxTablesSize) stream_.reset();
  return reply;
}

absl::Status Session::TryStream(const Batch& batch, v1::SymbolizeStreamResponse& response) {
  if (!stream_) tables_.reset();
  return connection_->Exchange("SymbolizerService/SymbolizeStream", stream_, batch.request,
                               response, batch.deadline);
}

}  // namespace telesym::client
