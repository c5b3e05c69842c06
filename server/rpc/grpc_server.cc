#include "server/rpc/grpc_server.h"

#include <grpc/grpc.h>
#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/support/method_handler.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <atomic>
#include <deque>
#include <future>
#include <limits>
#include <map>
#include <optional>

#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "proto/method.h"
#include "server/access/acceptor.h"
#include "server/rpc/grpc_messages.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

using grpc::ServerContext;

// gRPC keeps this many threads between calls. With its own 2, most calls of a busy daemon start
// one.
constexpr int kSpareThreads = 32;
// Each holds a thread and needs no token.
constexpr int kMaxReflectionCalls = 64;

// The message travels in a header, percent-encoded, and clients refuse headers over 8 KiB.
grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()),
          ValidUtf8(status.message().substr(0, 2400))};
}

Call CallOf(const ServerContext* context, Caller caller) {
  const gpr_timespec deadline = gpr_convert_clock_type(context->raw_deadline(), GPR_CLOCK_REALTIME);
  return {.deadline = absl::FromUnixSeconds(deadline.tv_sec) + absl::Nanoseconds(deadline.tv_nsec),
          .cancelled = [context] { return context->IsCancelled(); },
          .client = [context] { return context->peer(); },
          .caller = std::move(caller)};
}

absl::string_view AuthorizationOf(const ServerContext* context) {
  const auto found = context->client_metadata().find("authorization");
  if (found == context->client_metadata().end()) return {};
  return {found->second.data(), found->second.size()};
}

// gRPC does not report a chain that OpenSSL refuses, when it is handed its connections.
bool IsStrongEnough(const std::string& chain) {
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context(SSL_CTX_new(TLS_server_method()),
                                                             SSL_CTX_free);
  const std::unique_ptr<BIO, int (*)(BIO*)> input(BIO_new_mem_buf(chain.data(), chain.size()),
                                                  BIO_free);
  bool accepted = context && input;
  while (accepted) {
    const std::unique_ptr<X509, void (*)(X509*)> certificate(
        PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr), X509_free);
    if (!certificate) break;
    accepted = SSL_CTX_use_certificate(context.get(), certificate.get()) == 1;
  }
  ERR_clear_error();
  return accepted;
}

std::shared_ptr<grpc::ServerCredentials> CredentialsOf(const Tls& tls) {
  if (tls.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      tls.client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                            : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = tls.client_ca;
  options.pem_key_cert_pairs = {{tls.key, tls.certificate}};
  return grpc::SslServerCredentials(options);
}

// What a thread holds from the start of a call until its status has been written.
struct Holdings {
  Holdings(Watchdog& watchdog, ServerContext* context)
      : watch(watchdog, [context](const absl::Status& why) {
          grpc_call_cancel_with_status(context->c_call(), GRPC_STATUS_UNAVAILABLE,
                                       std::string(why.message()).c_str(), nullptr);
        }) {}

  Watch watch;
  bool ours = false;  // The call is of the API, and not of reflection.
  std::optional<Permit> permit;
};

// gRPC calls it on a call's thread, before the handler and after the last write.
class Calls final : public grpc::Server::GlobalCallbacks {
 public:
  explicit Calls(Watchdog& watchdog) : watchdog_(watchdog) {}

  void PreSynchronousRequest(ServerContext* context) override {
    ++under_way_;
    holdings_ = new Holdings(watchdog_, context);
    holdings_->watch.Await();
    if (++others_ > kMaxReflectionCalls) holdings_->watch.EndSoon();
  }
  void PostSynchronousRequest(ServerContext* /*context*/) override {
    if (!holdings_->ours) --others_;
    delete std::exchange(holdings_, nullptr);
    --under_way_;
  }

  // A handler of the API calls it first, and then sees to the watch.
  Holdings& Claim() {
    --others_;
    holdings_->ours = true;
    holdings_->watch.Stop();
    return *holdings_;
  }

  bool quiet() const { return under_way_ == 0; }

 private:
  static inline thread_local Holdings* holdings_ = nullptr;

  Watchdog& watchdog_;
  std::atomic<int> under_way_ = 0;
  std::atomic<int> others_ = 0;
};

// Reflection lists only one name for each of these.
class Service final : public grpc::Service {
 public:
  using grpc::Service::AddMethod;
};

// Serves the table of methods, through the calls that a generated service makes.
class Api {
 public:
  Api(const Gateway& gateway, Calls& calls) : gateway_(gateway), calls_(calls) {
    using Handler = grpc::internal::BidiStreamingHandler<Api, grpc::ByteBuffer, grpc::ByteBuffer>;
    using Registered = grpc::internal::RpcServiceMethod;
    for (const Gateway::Entry& entry : gateway.entries()) {
      Service& service = services_[entry.descriptor.service()->full_name()];
      const auto serve = [&entry](Api* api, ServerContext* context, GrpcStream* stream) {
        Holdings& holdings = api->calls_.Claim();
        const absl::Status status = api->Serve(entry, context, *stream, holdings);
        holdings.watch.Await();
        return status.ok() ? grpc::Status::OK : ToGrpc(status);
      };
      // On the wire every call is a two-way stream. For one that is registered as unary, gRPC would
      // take in the whole request before its token could be checked.
      service.AddMethod(new Registered(paths_.emplace_back(PathOf(entry.descriptor)).c_str(),
                                       Registered::BIDI_STREAMING, new Handler(serve, this)));
    }
  }

  std::map<std::string, Service>& services() { return services_; }
  void EndStreams() { idle_.EndAll(); }

 private:
  absl::Status Serve(const Gateway::Entry& entry, ServerContext* context, GrpcStream& stream,
                     Holdings& holdings) {
    const absl::string_view authorization = AuthorizationOf(context);
    ASSIGN_OR_RETURN(Gateway::Admitted admitted, gateway_.Admit(entry, authorization));
    Permit& permit = holdings.permit.emplace(std::move(admitted.permit));
    GrpcMessages messages(entry, context, stream, permit, holdings.watch, idle_);
    return gateway_.Serve(entry, authorization, permit, CallOf(context, std::move(admitted.caller)),
                          messages);
  }

  const Gateway& gateway_;
  Calls& calls_;
  std::deque<std::string> paths_;
  std::map<std::string, Service> services_;
  IdleStreams idle_;
};

// gRPC takes the largest number for no limit.
int Milliseconds(absl::Duration timeout) {
  constexpr int kNever = std::numeric_limits<int>::max();
  if (timeout == absl::ZeroDuration()) return kNever;
  return static_cast<int>(std::clamp<int64_t>(absl::ToInt64Milliseconds(timeout), 1, kNever));
}

void SetLimits(const Limits& limits, grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(kMaxMessageSize);
  // gRPC inflates a message whole before it checks the size.
  for (const grpc_compression_algorithm algorithm : {GRPC_COMPRESS_DEFLATE, GRPC_COMPRESS_GZIP}) {
    builder.SetCompressionAlgorithmSupportStatus(algorithm, false);
  }
  // A message's size is not known until all of it is here, so only gRPC can bound those on the way.
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(limits.message_memory));
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS,
                             Milliseconds(limits.stall_timeout));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, Milliseconds(limits.idle_timeout));
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, kSpareThreads);
}

class Server final : public GrpcServer {
 public:
  Server(const Gateway& gateway, Calls& calls) : calls_(calls), api_(gateway, calls) {}

  absl::Status Listen(const ListenAddress& where, const Tls& tls, const Limits& limits) {
    if (!IsStrongEnough(tls.certificate)) {
      return absl::InvalidArgumentError(
          "a key or signature in the TLS certificates is not strong enough for OpenSSL");
    }
    absl::StatusOr<Listeners> listeners = where.Listen();
    if (!listeners.ok()) {
      return absl::UnavailableError(absl::StrCat("it is in use, or not this machine's (",
                                                 listeners.status().message(), "); try --listen"));
    }
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    door_ = builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
        CredentialsOf(tls));
    SetLimits(limits, builder);
    // Nothing here reads its records, which every call would pay for.
    builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
    for (auto& [name, service] : api_.services()) builder.RegisterService(&service);
    server_ = builder.BuildAndStart();
    if (!server_) return absl::InternalError("gRPC did not start");
    for (const auto& [service, methods] : api_.services()) {
      server_->GetHealthCheckService()->SetServingStatus(service, true);
    }
    address_ = listeners->address;
    acceptor_.emplace(std::move(listeners->sockets), limits, [this](int listener, int connection) {
      grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters parameters;
      parameters.listener_fd = listener;
      parameters.fd = connection;
      door_->HandleNewConnection(&parameters);
    });
    return absl::OkStatus();
  }

  std::string address() const override { return address_; }

  void Drain(absl::Duration limit) override {
    server_->GetHealthCheckService()->Shutdown();
    api_.EndStreams();
    acceptor_.reset();
    const std::future<void> shutdown = std::async(
        std::launch::async, [&] { server_->Shutdown(absl::ToChronoTime(absl::Now() + limit)); });
    // Shutdown also waits for each client to acknowledge it, which an idle one is slow to do. So
    // connections are closed once the last reply has had a moment to leave.
    bool was_quiet = false;
    while (shutdown.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
      const bool quiet = calls_.quiet();
      if (quiet && was_quiet) grpc_server_cancel_all_calls(server_->c_server());
      was_quiet = quiet;
    }
  }

 private:
  const Calls& calls_;
  Api api_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> door_;
  std::optional<Acceptor> acceptor_;
  std::string address_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(const Gateway& gateway,
                                                              Watchdog& watchdog,
                                                              const ListenAddress& address,
                                                              const Tls& tls) {
  gpr_set_log_function([](gpr_log_func_args* entry) {
    // The rest are the traces that GRPC_TRACE turns on, which hold every header, tokens included.
    if (entry->severity == GPR_LOG_SEVERITY_ERROR)
      spdlog::debug("gRPC: {}", Printable(entry->message));
  });
  // Debian builds gRPC's mutexes with a deadlock detector that every lock pays for.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  auto* calls = new Calls(watchdog);
  grpc::Server::SetGlobalCallbacks(calls);  // gRPC owns it.
  auto server = std::make_unique<Server>(gateway, *calls);
  RETURN_IF_ERROR(About("cannot listen on " + address.WithPort(address.port),
                        server->Listen(address, tls, gateway.admission().limits())));
  return server;
}

}  // namespace telesym
