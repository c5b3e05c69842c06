#include "server/http/server.h"

#include <fcntl.h>
#include <gnutls/gnutls.h>
#include <gnutls/x509.h>
#include <microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "absl/strings/ascii.h"
#include "core/base/status_macros.h"
#include "server/http/exchange.h"
#include "server/metrics/metrics.h"

namespace telesym::http {
namespace {

// It holds a request's headers, and each piece of its body in turn.
constexpr size_t kConnectionMemory = 128 << 10;
constexpr char kTlsVersions[] = "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1";

// On every response, since most of them hold users' text.
constexpr std::array<std::pair<const char*, const char*>, 5> kSafetyHeaders = {{
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},
    {"Cache-Control", "no-store"},
}};

// As gRPC spells it.
std::string ClientOf(MHD_Connection* connection) {
  const sockaddr* address =
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
  std::array<char, NI_MAXHOST> host = {};
  std::array<char, NI_MAXSERV> port = {};
  getnameinfo(address, SizeOf(*address), host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  return address->sa_family == AF_INET6 ? absl::StrCat("ipv6:[", host.data(), "]:", port.data())
                                        : absl::StrCat("ipv4:", host.data(), ":", port.data());
}

gnutls_session_t SessionOf(MHD_Connection* connection) {
  return static_cast<gnutls_session_t>(
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session);
}

// Given an authority, libmicrohttpd only asks for a certificate: it takes any, or none.
void RequireCertificate(MHD_Connection* connection) {
  // The session keeps a pointer to it.
  static gnutls_typed_vdata_st purpose = {
      GNUTLS_DT_KEY_PURPOSE_OID,
      reinterpret_cast<unsigned char*>(const_cast<char*>(GNUTLS_KP_TLS_WWW_CLIENT)), 0};
  gnutls_certificate_server_set_request(SessionOf(connection), GNUTLS_CERT_REQUIRE);
  gnutls_session_set_verify_cert2(SessionOf(connection), &purpose, 1, 0);
}

int SocketOf(MHD_Connection* connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

Watch& WatchOf(MHD_Connection* connection) {
  return *static_cast<Watch*>(
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context);
}

Pairs ValuesOf(MHD_Connection* connection, MHD_ValueKind kind) {
  Pairs pairs;
  const auto add = [](void* out, MHD_ValueKind, const char* name, const char* value) {
    static_cast<Pairs*>(out)->emplace_back(name, value != nullptr ? value : "");
    return MHD_YES;
  };
  MHD_get_connection_values(connection, kind, add, &pairs);
  return pairs;
}

Request RequestOf(MHD_Connection* connection) {
  Request request;
  for (auto& [name, value] : ValuesOf(connection, MHD_HEADER_KIND)) {
    request.headers.emplace(absl::AsciiStrToLower(name), std::move(value));
  }
  request.query = ValuesOf(connection, MHD_GET_ARGUMENT_KIND);
  request.client = [connection] { return ClientOf(connection); };
  // Stopping the server shuts its sockets down, so this sees that too.
  request.cancelled = [fd = SocketOf(connection)] {
    pollfd closed = {fd, POLLRDHUP, 0};
    return poll(&closed, 1, 0) > 0;
  };
  return request;
}

// Null if that fails.
MHD_Response* BodyOf(Response& response) {
  if (!response.file) {
    return MHD_create_response_from_buffer(response.body.size(), response.body.data(),
                                           MHD_RESPMEM_MUST_COPY);
  }
  const absl::StatusOr<uint64_t> size = response.file->Size();
  // The response closes its descriptor.
  const int fd = size.ok() ? fcntl(response.file->fd(), F_DUPFD_CLOEXEC, 0) : -1;
  return fd < 0 ? nullptr : MHD_create_response_from_fd64(*size, fd);
}

MHD_Result Send(MHD_Connection* connection, Response response) {
  const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> out(BodyOf(response),
                                                                   MHD_destroy_response);
  if (!out) return MHD_NO;
  const uint64_t size = response.file ? response.file->Size().value_or(0) : response.body.size();
  WatchOf(connection).Await(1 + size / Watchdog::kStep);
  MHD_add_response_header(out.get(), "Content-Type", response.type);
  for (const auto& [name, value] : kSafetyHeaders) MHD_add_response_header(out.get(), name, value);
  for (const auto& [name, value] : response.headers) {
    MHD_add_response_header(out.get(), name.c_str(), value.c_str());
  }
  return MHD_queue_response(connection, response.status, out.get());
}

class MhdServer final : public Server {
 public:
  MhdServer(std::vector<Route> routes, std::optional<std::string> local_host, Tls tls,
            Options options, Watchdog& watchdog)
      : site_(std::move(routes), std::move(local_host)),
        tls_(std::move(tls)),
        options_(std::move(options)),
        watchdog_(watchdog) {}

  absl::Status Listen(const ListenAddress& where) {
    ASSIGN_OR_RETURN(const Listeners listeners, where.Listen());
    address_ = listeners.address;
    capacity_ = options_.max_connections * listeners.sockets.size();
    for (const File& listener : listeners.sockets) RETURN_IF_ERROR(Accept(listener));
    return absl::OkStatus();
  }

  std::string address() const override { return address_; }
  void BeginDrain() override { site_.BeginDrain(); }
  void FinishDrain(absl::Time deadline) override { site_.AwaitIdle(deadline); }

 private:
  absl::Status Accept(const File& listener) {
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    const int64_t idle_seconds = absl::ToInt64Seconds(
        absl::Ceil(std::min(options_.idle_timeout, absl::Hours(24)), absl::Seconds(1)));
    std::vector<MHD_OptionItem> items = {
        // The daemon closes its descriptor.
        {MHD_OPTION_LISTEN_SOCKET, fcntl(listener.fd(), F_DUPFD_CLOEXEC, 0), nullptr},
        {MHD_OPTION_CONNECTION_LIMIT, options_.max_connections, nullptr},
        {MHD_OPTION_CONNECTION_TIMEOUT, idle_seconds, nullptr},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, kConnectionMemory, nullptr},
        {MHD_OPTION_NOTIFY_COMPLETED, reinterpret_cast<intptr_t>(&OnCompleted), this},
        {MHD_OPTION_NOTIFY_CONNECTION, reinterpret_cast<intptr_t>(&OnConnection), this},
    };
    // With none, the library would choose an address of its own.
    if (items[0].value < 0) return ErrnoError("cannot keep the socket");
    if (!tls_.certificate.empty()) {
      flags |= MHD_USE_TLS;
      items.push_back({MHD_OPTION_HTTPS_MEM_CERT, 0, tls_.certificate.data()});
      items.push_back({MHD_OPTION_HTTPS_MEM_KEY, 0, tls_.key.data()});
      items.push_back({MHD_OPTION_HTTPS_PRIORITIES, 0, const_cast<char*>(kTlsVersions)});
    }
    if (!tls_.client_ca.empty()) {
      items.push_back({MHD_OPTION_HTTPS_MEM_TRUST, 0, tls_.client_ca.data()});
    }
    items.push_back({MHD_OPTION_END, 0, nullptr});
    MHD_Daemon* daemon = MHD_start_daemon(flags, 0, nullptr, nullptr, &OnRequest, this,
                                          MHD_OPTION_ARRAY, items.data(), MHD_OPTION_END);
    if (daemon == nullptr) {
      return absl::InvalidArgumentError(tls_.key.empty()
                                            ? "libmicrohttpd did not start"
                                            : "check that the TLS key is the certificate's");
    }
    daemons_.emplace_back(daemon, MHD_stop_daemon);
    return absl::OkStatus();
  }

  // The library ends a silent connection. This ends one whose headers come a byte now and then.
  void AwaitHeaders(Watch& watch) const {
    const absl::Duration idle = options_.idle_timeout;
    watch.Await(1, idle == absl::ZeroDuration() ? absl::InfiniteDuration() : idle);
  }

  // The socket is still open at both events.
  static void OnConnection(void* self, MHD_Connection* connection, void** context,
                           MHD_ConnectionNotificationCode event) {
    auto& server = *static_cast<MhdServer*>(self);
    const bool started = event == MHD_CONNECTION_NOTIFY_STARTED;
    metrics::SetLimitUse("http-max-connections", server.connections_ += started ? 1 : -1,
                         server.capacity_);
    if (!started) return delete static_cast<Watch*>(std::exchange(*context, nullptr));
    if (!server.tls_.client_ca.empty()) RequireCertificate(connection);
    auto* watch = new Watch(server.watchdog_, [fd = SocketOf(connection)](const absl::Status&) {
      shutdown(fd, SHUT_RDWR);
    });
    *context = watch;
    server.AwaitHeaders(*watch);
  }

  // It is called for the headers, for each piece of the body, and at the body's end. A response can
  // be given only at the first or the last, and one at the first closes the connection.
  static MHD_Result OnRequest(void* self, MHD_Connection* connection, const char* path,
                              const char* verb, const char* /*version*/, const char* piece,
                              size_t* size, void** context) {
    auto& server = *static_cast<MhdServer*>(self);
    auto* exchange = static_cast<Exchange*>(*context);
    Watch& watch = WatchOf(connection);
    if (exchange == nullptr) {
      watch.Restart();
      if (!server.tls_.client_ca.empty() &&
          gnutls_session_get_verify_cert_status(SessionOf(connection)) != 0) {
        return MHD_NO;
      }
      *context = exchange = new Exchange(server.site_, verb, path, RequestOf(connection));
      if (!exchange->WantsBody()) return Send(connection, exchange->Answer());
    } else {
      const absl::string_view bytes(piece, std::exchange(*size, 0));
      watch.GotPiece(bytes.size());
      if (bytes.empty()) return Send(connection, exchange->Answer());
      if (!exchange->Append(bytes)) return MHD_NO;
    }
    watch.AwaitPiece();
    return MHD_YES;
  }

  static void OnCompleted(void* self, MHD_Connection* connection, void** context,
                          MHD_RequestTerminationCode /*how*/) {
    static_cast<MhdServer*>(self)->AwaitHeaders(WatchOf(connection));
    delete static_cast<Exchange*>(std::exchange(*context, nullptr));
  }

  Site site_;
  Tls tls_;
  const Options options_;
  Watchdog& watchdog_;
  uint64_t capacity_ = 0;
  std::atomic<int> connections_ = 0;
  std::string address_;
  std::vector<std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)>> daemons_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(std::vector<Route> routes, bool needs_tokens,
                                                      const ListenAddress& address, const Tls& tls,
                                                      const Options& options, Watchdog& watchdog) {
  // Beyond loopback the daemon has names that it cannot know.
  const bool local = !needs_tokens && address.IsLoopback();
  auto server = std::make_unique<MhdServer>(std::move(routes),
                                            local ? std::optional(address.host) : std::nullopt, tls,
                                            options, watchdog);
  RETURN_IF_ERROR(
      About("cannot serve HTTP on " + address.WithPort(address.port), server->Listen(address)));
  return server;
}

}  // namespace telesym::http
