#include "server/rpc/grpc_server.h"

#include <grpc/grpc.h>
#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/support/method_handler.h>
#include <grpcpp/support/sync_stream.h>

#include <atomic>
#include <deque>
#include <future>
#include <mutex>

#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "proto/method.h"
#include "server/rpc/method.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

using grpc::ServerContext;

constexpr char kDraining[] = "the server is shutting down";

// The message travels in a header, percent-encoded, and clients refuse headers over 8 KiB.
grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()),
          ValidUtf8(status.message().substr(0, 2400))};
}

Call CallOf(const ServerContext* context) {
  const gpr_timespec deadline = gpr_convert_clock_type(context->raw_deadline(), GPR_CLOCK_REALTIME);
  return {.deadline = absl::FromUnixSeconds(deadline.tv_sec) + absl::Nanoseconds(deadline.tv_nsec),
          .cancelled = [context] { return context->IsCancelled(); },
          .client = [context] { return context->peer(); }};
}

absl::string_view AuthorizationOf(const ServerContext* context) {
  const auto found = context->client_metadata().find("authorization");
  if (found == context->client_metadata().end()) return {};
  return {found->second.data(), found->second.size()};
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

using google::protobuf::MessageLite;
using Stream = grpc::ServerReaderWriter<MessageLite, grpc::ByteBuffer>;

bool Parse(grpc::ByteBuffer& bytes, MessageLite& message) {
  return grpc::SerializationTraits<MessageLite>::Deserialize(&bytes, &message).ok();
}

class UnaryMessages final : public Messages {
 public:
  UnaryMessages(const grpc::ByteBuffer& request, grpc::ByteBuffer& response)
      : request_(request), response_(response) {}

  bool Read(MessageLite& request) override { return Parse(request_, request); }
  bool Write(const MessageLite& response) override {
    bool owned = false;
    return grpc::SerializationTraits<MessageLite>::Serialize(response, &response_, &owned).ok();
  }

 private:
  grpc::ByteBuffer request_;
  grpc::ByteBuffer& response_;
};

// The two-way streams that are waiting for a request. A client may keep one open for ever, so a
// drain cannot wait for it to close.
class IdleStreams {
 public:
  bool Add(ServerContext* context) {
    const std::lock_guard lock(mutex_);
    return !draining_ && idle_.insert(context).second;
  }

  void Remove(ServerContext* context) {
    const std::lock_guard lock(mutex_);
    idle_.erase(context);
  }

  void EndAll() {
    const std::lock_guard lock(mutex_);
    draining_ = true;
    for (ServerContext* context : idle_) {
      grpc_call_cancel_with_status(context->c_call(), GRPC_STATUS_UNAVAILABLE, kDraining, nullptr);
    }
  }

 private:
  std::mutex mutex_;
  bool draining_ = false;
  absl::flat_hash_set<ServerContext*> idle_;
};

class StreamMessages final : public Messages {
 public:
  // `idle` is null for a stream that a drain waits for.
  StreamMessages(ServerContext* context, Stream& stream, IdleStreams* idle)
      : context_(context), stream_(stream), idle_(idle) {}

  bool Read(MessageLite& request) override {
    if (idle_ != nullptr && !idle_->Add(context_)) return End(absl::UnavailableError(kDraining));
    grpc::ByteBuffer bytes;
    const bool more = stream_.Read(&bytes);
    if (idle_ != nullptr) idle_->Remove(context_);
    return more && (Parse(bytes, request) || End(MalformedRequest(request)));
  }
  bool Write(const MessageLite& response) override { return stream_.Write(response); }

  // Why the requests were cut short, which the handler took for their end.
  const absl::Status& fault() const { return fault_; }

 private:
  bool End(absl::Status fault) {
    fault_ = std::move(fault);
    return false;
  }

  ServerContext* const context_;
  Stream& stream_;
  IdleStreams* const idle_;
  absl::Status fault_;
};

// Serves the table of methods, through the calls that a generated service makes.
class Api final : public grpc::Service {
 public:
  explicit Api(const Gateway& gateway) : gateway_(gateway) {
    for (const Method& method : AllMethods()) {
      const google::protobuf::MethodDescriptor& descriptor = *MethodTaking(*method.request());
      const char* path = paths_.emplace_back(PathOf(descriptor)).c_str();
      services_.insert(descriptor.service()->full_name());
      if (descriptor.client_streaming() || descriptor.server_streaming()) {
        const bool two_way = descriptor.client_streaming() && descriptor.server_streaming();
        AddStream(path, method, two_way ? &idle_ : nullptr);
      } else {
        AddUnary(path, method);
      }
    }
  }

  const absl::flat_hash_set<std::string>& services() const { return services_; }
  void EndStreams() { idle_.EndAll(); }

 private:
  using Entry = grpc::internal::RpcServiceMethod;

  void AddUnary(const char* path, const Method& method) {
    using Handler = grpc::internal::RpcMethodHandler<Api, grpc::ByteBuffer, grpc::ByteBuffer>;
    const auto serve = [&method](Api* api, ServerContext* context, const grpc::ByteBuffer* request,
                                 grpc::ByteBuffer* response) {
      UnaryMessages messages(*request, *response);
      return ToGrpc(
          api->gateway_.Serve(method, AuthorizationOf(context), CallOf(context), messages));
    };
    AddMethod(new Entry(path, Entry::NORMAL_RPC, new Handler(serve, this)));
  }

  // On the wire, a stream in one direction is a two-way stream with one message in the other.
  void AddStream(const char* path, const Method& method, IdleStreams* idle) {
    using Handler = grpc::internal::BidiStreamingHandler<Api, grpc::ByteBuffer, MessageLite>;
    const auto serve = [&method, idle](Api* api, ServerContext* context, Stream* stream) {
      StreamMessages messages(context, *stream, idle);
      const absl::Status status =
          api->gateway_.Serve(method, AuthorizationOf(context), CallOf(context), messages);
      return ToGrpc(messages.fault().ok() ? status : messages.fault());
    };
    AddMethod(new Entry(path, Entry::BIDI_STREAMING, new Handler(serve, this)));
  }

  const Gateway& gateway_;
  std::deque<std::string> paths_;
  absl::flat_hash_set<std::string> services_;
  IdleStreams idle_;
};

// Counts the calls that are being handled or whose replies are being written.
struct CallCounter final : grpc::Server::GlobalCallbacks {
  void PreSynchronousRequest(ServerContext*) override { ++calls; }
  void PostSynchronousRequest(ServerContext*) override { --calls; }

  static inline std::atomic<int> calls = 0;
};

class Server final : public GrpcServer {
 public:
  explicit Server(const Gateway& gateway) : api_(gateway) {}

  absl::Status Listen(const ListenAddress& where, const Tls& tls) {
    const std::string address = where.WithPort(where.port);
    int port = 0;
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    builder.AddListeningPort(address, CredentialsOf(tls), &port);
    // By default a second daemon would share the port, and take half of the calls.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.SetMaxReceiveMessageSize(kMaxMessageSize);
    builder.RegisterService(&api_);
    server_ = builder.BuildAndStart();
    if (!server_) {
      return absl::UnavailableError(absl::StrCat(
          "cannot listen on ", address, ": it is in use, or not this machine's; try --listen",
          tls.key.empty() ? "" : ", or check that the TLS key is strong enough for OpenSSL"));
    }
    for (const std::string& service : api_.services()) {
      server_->GetHealthCheckService()->SetServingStatus(service, true);
    }
    address_ = where.WithPort(port);
    return absl::OkStatus();
  }

  std::string address() const override { return address_; }

  void Drain(absl::Duration limit) override {
    server_->GetHealthCheckService()->Shutdown();
    api_.EndStreams();
    const std::future<void> shutdown = std::async(
        std::launch::async, [&] { server_->Shutdown(absl::ToChronoTime(absl::Now() + limit)); });
    // Shutdown also waits for each client to acknowledge it, which an idle one is slow to do. So
    // connections are closed once the last reply has had a moment to leave.
    bool was_quiet = false;
    while (shutdown.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
      const bool quiet = CallCounter::calls == 0;
      if (quiet && was_quiet) grpc_server_cancel_all_calls(server_->c_server());
      was_quiet = quiet;
    }
  }

 private:
  Api api_;
  std::unique_ptr<grpc::Server> server_;
  std::string address_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(const Gateway& gateway,
                                                              const ListenAddress& address,
                                                              const Tls& tls) {
  gpr_set_log_function([](gpr_log_func_args* entry) {
    // The rest are the traces that GRPC_TRACE turns on, which hold every header, tokens included.
    if (entry->severity == GPR_LOG_SEVERITY_ERROR)
      spdlog::debug("gRPC: {}", Printable(entry->message));
  });
  // Debian builds gRPC's mutexes with a deadlock detector that every lock pays for.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  grpc::Server::SetGlobalCallbacks(new CallCounter);  // gRPC owns it.
  auto server = std::make_unique<Server>(gateway);
  RETURN_IF_ERROR(server->Listen(address, tls));
  return server;
}

}  // namespace telesym
