// The C++ client of CrashService.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "client/cpp/options.h"
#include "telesym/v1/crash.pb.h"

namespace telesym::client {

class Connection;
class Stream;

// Not thread-safe. It retries as Client does.
class CrashClient {
 public:
  static absl::StatusOr<CrashClient> Create(ClientOptions client, v1::CrashOptions options);
  CrashClient(CrashClient&&) noexcept;
  ~CrashClient();

  // The result still says `ask_again` only if the timeout has run out.
  absl::StatusOr<v1::SymbolizedReport> Symbolize(std::string report) const;

  // Sends the next part of a log; the options and `lines_before` are filled in. If the daemon was
  // restarted, a crash under way goes on as a new one.
  absl::StatusOr<v1::SymbolizedReport> Follow(v1::SymbolizeLogRequest part);

 private:
  CrashClient(std::unique_ptr<Connection> connection, v1::CrashOptions options);

  std::unique_ptr<Connection> connection_;
  v1::CrashOptions options_;
  std::unique_ptr<Stream> stream_;
  uint64_t lines_ = 0;
};

}  // namespace telesym::client
