#include "server/http/origin.h"

#include <arpa/inet.h>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace telesym::http {
namespace {

bool IsSameOrigin(const Request& request) {
  // Browsers send this only to HTTPS and to loopback. It holds behind a proxy that changes Host.
  const absl::string_view site = request.Header("sec-fetch-site");
  if (!site.empty()) return site == "same-origin" || site == "none";
  // They send this with every request that could change something, or whose reply a page may read.
  absl::string_view origin = request.Header("origin");
  if (origin.empty()) return true;
  return (absl::ConsumePrefix(&origin, "http://") || absl::ConsumePrefix(&origin, "https://")) &&
         absl::EqualsIgnoreCase(origin, request.Header("host"));
}

bool IsLoopbackName(absl::string_view host) {
  in_addr address = {};
  if (inet_pton(AF_INET, std::string(host).c_str(), &address) == 1) {
    return ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
  }
  return host == "[::1]" || absl::EqualsIgnoreCase(host, "localhost");
}

}  // namespace

absl::Status CheckSameOrigin(const Request& request) {
  if (IsSameOrigin(request)) return absl::OkStatus();
  return absl::PermissionDeniedError("a page of another origin may not use the daemon");
}

absl::Status CheckLocalHost(const Request& request, absl::string_view own_host) {
  absl::string_view host = request.Header("host");
  // No browser leaves it out.
  if (host.empty()) return absl::OkStatus();
  if (host.back() != ']') host = host.substr(0, host.rfind(':'));
  if (IsLoopbackName(host) || absl::EqualsIgnoreCase(host, own_host)) return absl::OkStatus();
  return absl::PermissionDeniedError(
      "without --tokens, the daemon answers only requests whose Host is localhost or a loopback "
      "address");
}

}  // namespace telesym::http
