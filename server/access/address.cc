#include "server/access/address.h"

#include <netdb.h>
#include <netinet/in.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/status_macros.h"
#include "core/pem/pem.h"

namespace telesym {
namespace {

bool IsLocal(const sockaddr_storage& address) {
  if (address.ss_family == AF_INET6) {
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6&>(address).sin6_addr);
  }
  return ntohl(reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr) >> 24 ==
         IN_LOOPBACKNET;
}

in_port_t& PortOf(sockaddr_storage& address) {
  return address.ss_family == AF_INET6 ? reinterpret_cast<sockaddr_in6&>(address).sin6_port
                                       : reinterpret_cast<sockaddr_in&>(address).sin_port;
}

// A `port` of 0 becomes the one that was given. NOT_FOUND if the machine has no such address.
absl::StatusOr<File> Bind(sockaddr_storage address, int& port) {
  PortOf(address) = htons(port);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = SizeOf(*generic);
  File listener(socket(address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (listener.fd() < 0 ||
      setsockopt(listener.fd(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
      bind(listener.fd(), generic, size) != 0 || listen(listener.fd(), SOMAXCONN) != 0 ||
      getsockname(listener.fd(), generic, &size) != 0) {
    const bool absent = errno == EADDRNOTAVAIL || errno == EAFNOSUPPORT;
    return absl::Status(absent ? absl::StatusCode::kNotFound : absl::StatusCode::kUnavailable,
                        std::strerror(errno));
  }
  port = ntohs(PortOf(address));
  return listener;
}

}  // namespace

socklen_t SizeOf(const sockaddr& address) {
  return address.sa_family == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in);
}

absl::StatusOr<ListenAddress> ListenAddress::Parse(const std::string& text) {
  const auto refuse = [&](absl::string_view cause) {
    return absl::InvalidArgumentError(absl::StrCat("cannot listen on ", text, ": ", cause));
  };
  const size_t colon = text.rfind(':');
  ListenAddress address = {text.substr(0, colon), 0, {}};
  if (colon == std::string::npos || colon == 0 ||
      !absl::SimpleAtoi(text.substr(colon + 1), &address.port) || address.port < 0 ||
      address.port > 65535) {
    return refuse("expected HOST:PORT");
  }
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.host, "["), "]"));
  addrinfo hints = {};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const int error = getaddrinfo(host.c_str(), absl::StrCat(address.port).c_str(), &hints, &found);
  if (error != 0) return refuse(gai_strerror(error));
  for (const addrinfo* next = found; next != nullptr; next = next->ai_next) {
    std::memcpy(&address.resolved.emplace_back(), next->ai_addr, next->ai_addrlen);
  }
  freeaddrinfo(found);
  return address;
}

bool ListenAddress::IsLoopback() const { return std::ranges::all_of(resolved, IsLocal); }

std::string ListenAddress::WithPort(int real_port) const {
  return absl::StrCat(host, ":", real_port);
}

absl::StatusOr<Listeners> ListenAddress::Listen() const {
  Listeners listeners;
  int real_port = port;
  absl::Status absent = absl::NotFoundError("it has no address");
  for (auto next = resolved.begin(); next != resolved.end(); ++next) {
    const auto same = [&](const sockaddr_storage& earlier) {
      return std::memcmp(&earlier, &*next, SizeOf(reinterpret_cast<const sockaddr&>(*next))) == 0;
    };
    if (std::any_of(resolved.begin(), next, same)) continue;
    absl::StatusOr<File> listener = Bind(*next, real_port);
    if (absl::IsNotFound(listener.status())) {
      absent = listener.status();
      continue;
    }
    RETURN_IF_ERROR(listener.status());
    listeners.sockets.push_back(*std::move(listener));
  }
  if (listeners.sockets.empty()) return absent;
  listeners.address = WithPort(real_port);
  return listeners;
}

absl::StatusOr<Tls> Tls::Read(const std::string& certificate, const std::string& key,
                              const std::string& client_ca) {
  Tls tls;
  ASSIGN_OR_RETURN(tls.certificate, ReadCertificates(certificate));
  ASSIGN_OR_RETURN(tls.key, ReadPrivateKey(key, tls.certificate));
  ASSIGN_OR_RETURN(tls.client_ca, ReadCertificates(client_ca));
  return tls;
}

}  // namespace telesym
