#include "server/http/route.h"

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/json_text.h"
#include "core/base/text.h"
#include "nlohmann/json.hpp"

namespace telesym::http {
namespace {

// A parser's message may quote its input.
constexpr size_t kMaxMessageSize = 4096;

// As google/rpc/code.proto maps them, but for its 429, which clients would retry in vain.
int HttpStatusOf(absl::StatusCode code) {
  using enum absl::StatusCode;
  switch (code) {
    case kInvalidArgument:
    case kFailedPrecondition:
    case kOutOfRange:
      return 400;
    case kUnauthenticated:
      return 401;
    case kPermissionDenied:
      return 403;
    case kNotFound:
      return 404;
    case kAlreadyExists:
    case kAborted:
      return 409;
    case kResourceExhausted:
      return 413;
    case kCancelled:
      return 499;
    case kUnimplemented:
      return 501;
    case kUnavailable:
      return 503;
    case kDeadlineExceeded:
      return 504;
    default:
      return 500;
  }
}

}  // namespace

absl::string_view Request::Header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? absl::string_view() : found->second;
}

Response ErrorResponse(const absl::Status& error, int status) {
  const nlohmann::ordered_json body = {
      {"code", absl::StatusCodeToString(error.code())},
      {"message", ValidUtf8(error.message().substr(0, kMaxMessageSize))}};
  Response response = {.type = kJson,
                       .body = JsonText(body) + "\n",
                       .status = status != 0 ? status : HttpStatusOf(error.code())};
  if (IsTenantsExcess(error)) response.status = 429;
  if (absl::IsUnavailable(error)) response.headers.emplace_back("Retry-After", "1");
  if (absl::IsUnauthenticated(error)) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  return response;
}

std::optional<std::vector<std::string>> Route::Match(absl::string_view path) const {
  std::vector<std::string> arguments;
  for (absl::string_view rest = pattern; rest != "**";) {
    const absl::string_view fixed = rest.substr(0, rest.find('*'));
    if (!absl::ConsumePrefix(&path, fixed)) return std::nullopt;
    rest.remove_prefix(fixed.size());
    if (rest.empty()) return path.empty() ? std::optional(arguments) : std::nullopt;
    if (rest == "**") break;
    rest.remove_prefix(1);
    path.remove_prefix(arguments.emplace_back(path.substr(0, path.find('/'))).size());
  }
  arguments.emplace_back(path);
  return arguments;
}

std::string DescribeRoutes(const std::vector<Route>& routes, bool needs_token) {
  nlohmann::json list = nlohmann::json::array();
  for (const Route& route : routes) {
    const std::vector<std::string> scopes =
        absl::StrSplit(ScopeNames(route.scopes), ',', absl::SkipEmpty());
    list.push_back({{"method", route.verb}, {"path", route.pattern}, {"scopes", scopes}});
  }
  return nlohmann::json{{"needs_token", needs_token}, {"routes", list}}.dump(1) + "\n";
}

}  // namespace telesym::http
