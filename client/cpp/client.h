// The C++ client of a telesym daemon.
//
//   ASSIGN_OR_RETURN(const Client client, Client::Create({}));
//   ASSIGN_OR_RETURN(const std::vector<ModuleAnswers> answers, client.Symbolize(modules));
//   for (size_t i = 0; i < answers[0].size(); ++i) {
//     for (const Frame frame : answers[0][i].frames()) Use(frame.function(), frame.line());
//   }
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/cpp/answers.h"
#include "client/cpp/options.h"
#include "client/cpp/session.h"
#include "core/base/file.h"
#include "telesym/v1/artifacts.pb.h"

namespace telesym::client {

class Transport;

// Thread-safe. Copies share one connection.
//
// A call retries within its timeout while the daemon is UNAVAILABLE, unless no call has ever
// reached it. Messages, in errors and in results, hold other people's text: see core/base/text.h.
class Client {
 public:
  // Checks the address and the token, and reads the TLS files. The first call connects.
  static absl::StatusOr<Client> Create(ClientOptions options);
  // Over another transport, such as a test's.
  Client(std::unique_ptr<Transport> transport, ClientOptions options);

  // Returns one ModuleAnswers for each module, in order. There may be any number of modules and
  // addresses. What goes wrong with one of them is a status in its answer, not a failure.
  absl::StatusOr<std::vector<ModuleAnswers>> Symbolize(std::span<const v1::Module> modules,
                                                       const SymbolizeOptions& options = {}) const;

  // The result is still PENDING or UNAVAILABLE only if the timeout has run out.
  absl::StatusOr<v1::FindFunctionResponse> FindFunction(v1::FindFunctionRequest request) const;

  // For a caller that makes many lookups. It may outlive the client.
  Session NewSession() const { return Session(connection_); }

  // Stores the file at `path`, sending only what the daemon lacks. An error starts with the path.
  // The response is the same whether or not the daemon had the file, but for `already_stored`.
  absl::StatusOr<v1::UploadResponse> Upload(const std::string& path,
                                            const UploadOptions& options = {}) const;
  // The same for an open file, which needs `options.name`. An error does not name the file.
  absl::StatusOr<v1::UploadResponse> Upload(const File& file, const UploadOptions& options) const;

  // With `wait`, the index is still PENDING only if the timeout has run out.
  absl::StatusOr<v1::Build> GetBuild(absl::string_view id, bool wait = false) const;

  // Visits every build, until `visit` fails. Each page has the whole timeout.
  absl::Status ListBuilds(absl::FunctionRef<absl::Status(const v1::Build&)> visit) const;

  // Makes the build's Gsym file the contents of `out`, a regular file, which each attempt empties.
  absl::Status ExportBuild(absl::string_view id, const File& out) const;

  // Returns the deleted build's own ID, as `id` may be an alias.
  absl::StatusOr<std::string> DeleteBuild(absl::string_view id) const;

  // Any other unary call of the API, which the request's type names. Strings must be UTF-8.
  //
  //   client.Call<v1::ListWantedResponse>(v1::ListWantedRequest())
  template <typename Response>
  absl::StatusOr<Response> Call(const google::protobuf::Message& request) const {
    return Call<Response>(request, [](const Response&) { return false; });
  }
  // The same, asking again while the response is `unfinished`. If time runs out, the last stands.
  template <typename Response>
  absl::StatusOr<Response> Call(const google::protobuf::Message& request,
                                absl::FunctionRef<bool(const Response&)> unfinished) const {
    Response response;
    absl::Status status = CallUntilDone(request, response, [&] { return unfinished(response); });
    if (!status.ok()) return status;
    return response;
  }

 private:
  absl::Status CallUntilDone(const google::protobuf::Message& request,
                             google::protobuf::Message& response,
                             absl::FunctionRef<bool()> unfinished) const;

  std::shared_ptr<const Connection> connection_;
};

}  // namespace telesym::client
