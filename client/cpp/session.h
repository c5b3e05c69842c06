// Lookups over one long-lived stream.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cpp/answers.h"
#include "client/cpp/options.h"

namespace telesym::client {

struct Batch;
class Connection;
struct Reply;
class Stream;

// The daemon sends each string and function once for a session, so a caller that keeps one pays
// only for numbers once it is warm. A broken stream is reopened, and a session stays usable after
// any failure.
//
// Answers outlive later calls and the session itself, but share its tables: while one thread is in
// Symbolize, no other may use the session or read its earlier answers.
class Session {
 public:
  // Use Client::NewSession.
  explicit Session(std::shared_ptr<const Connection> connection);
  Session(Session&&) noexcept;
  ~Session();

  // As Client::Symbolize.
  absl::StatusOr<std::vector<ModuleAnswers>> Symbolize(std::span<const v1::Module> modules,
                                                       const SymbolizeOptions& options = {});

 private:
  friend class Client;

  absl::StatusOr<Reply> SendOnStream(const Batch& batch);
  absl::StatusOr<Reply> SendAlone(const Batch& batch);
  absl::Status TryStream(const Batch& batch, v1::SymbolizeStreamResponse& response);

  std::shared_ptr<const Connection> connection_;
  std::unique_ptr<Stream> stream_;
  std::shared_ptr<Tables> tables_;
};

}  // namespace telesym::client
