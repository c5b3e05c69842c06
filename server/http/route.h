// What passes between the HTTP server and the code that answers one kind of request.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/cancelled.h"
#include "core/base/file.h"
#include "server/access/admission.h"
#include "server/access/caller.h"

namespace telesym::http {

inline constexpr char kJson[] = "application/json";
inline constexpr char kText[] = "text/plain; charset=utf-8";
inline constexpr char kBinary[] = "application/octet-stream";

using Pairs = std::vector<std::pair<std::string, std::string>>;

struct Request {
  // `name` is in lower case. Empty if there is none.
  absl::string_view Header(const std::string& name) const;

  std::map<std::string, std::string> headers;
  Pairs query;
  // What the stars of the route's pattern stand for.
  std::vector<std::string> arguments;
  std::function<std::string()> client;
  Cancelled cancelled;

  // The route's `admit` sets these three. With a file, the body goes there and not into memory.
  Caller caller;
  std::optional<Permit> permit;
  std::optional<File> file;

  std::string body;
  uint64_t body_size = 0;
  std::string file_sha256;  // In hex.
};

struct Response {
  const char* type = kText;
  std::string body = {};
  std::optional<File> file = {};  // In place of `body`.
  Pairs headers = {};
  int status = 200;
};

// `status` is 0 for the one that the error's code maps to.
Response ErrorResponse(const absl::Status& error, int status = 0);

struct Route {
  enum class Kind {
    kWork,
    kProbe,  // It also answers during a drain.
    kPage,   // Other sites may link to it.
  };

  // Nothing unless `path` fits the pattern.
  std::optional<std::vector<std::string>> Match(absl::string_view path) const;

  std::string verb;
  // `*` stands for one part of a path, and a final `**` for all the rest.
  std::string pattern;
  // Those of which `admit` asks for one; 0 if anyone may call.
  Scopes scopes = 0;
  Kind kind = Kind::kWork;
  uint64_t max_body_size = 0;
  // Both are called from many threads, the first before the body is read. It may be empty.
  std::function<absl::Status(Request&)> admit = {};
  std::function<absl::StatusOr<Response>(Request&)> serve;
};

// The routes as JSON, for people and for the page.
std::string DescribeRoutes(const std::vector<Route>& routes, bool needs_token);

}  // namespace telesym::http
