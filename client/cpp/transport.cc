#include "client/cpp/transport.h"

#include <grpc/support/log.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "client/cpp/token.h"
#include "core/base/status_macros.h"
#include "core/pem/pem.h"

namespace telesym::client {
namespace {

constexpr int kMaxMessageSize = 64 << 20;
// How long a call waits for a daemon that refuses connections, as one that is starting does.
constexpr absl::Duration kRefusalPatience = absl::Milliseconds(500);
// How long a host that says nothing at all gets.
constexpr int kConnectTimeoutMs = 5000;

using Stub = grpc::TemplatedGenericStub<Message, Message>;

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> SecurityOf(
    const std::optional<TlsOptions>& tls) {
  if (!tls) return grpc::InsecureChannelCredentials();
  if (tls->certificate_file.empty() != tls->key_file.empty()) {
    return absl::InvalidArgumentError("a client certificate needs both --tls-cert and --tls-key");
  }
  grpc::SslCredentialsOptions pem;
  ASSIGN_OR_RETURN(pem.pem_root_certs, ReadCertificates(tls->ca_file));
  ASSIGN_OR_RETURN(pem.pem_cert_chain, ReadCertificates(tls->certificate_file));
  ASSIGN_OR_RETURN(pem.pem_private_key, ReadPrivateKey(tls->key_file, pem.pem_cert_chain));
  return grpc::SslCredentials(pem);
}

std::shared_ptr<grpc::Channel> NewChannel(
    const std::string& address, const std::shared_ptr<grpc::ChannelCredentials>& security) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetInt(GRPC_ARG_DNS_ENABLE_SRV_QUERIES, 0);
  // The library retries for itself, so gRPC need not keep what was sent.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // Despite its name, this is the time limit of one attempt to connect.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMs);
  // A daemon that comes back may do so under a new IP address.
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  arguments.SetMaxReceiveMessageSize(kMaxMessageSize);
  arguments.SetMaxSendMessageSize(kMaxMessageSize);
  return grpc::CreateCustomChannel("dns:///" + address, security, arguments);
}

std::string Path(absl::string_view method) { return absl::StrCat("/telesym.v1.", method); }

// A proxy whose replica dies ends the stream with no status, and gRPC makes one up.
bool CutOff(const grpc::Status& status) {
  const std::string& cause = status.error_message();
  return (status.error_code() == grpc::StatusCode::UNKNOWN ||
          status.error_code() == grpc::StatusCode::INTERNAL) &&
         (cause == "No status received" || cause == "Stream removed" ||
          cause.starts_with("Received RST_STREAM"));
}

// A call's context and queue. It has one operation in flight at a time.
struct CallState {
  ~CallState() {
    queue.Shutdown();
    void* tag = nullptr;
    bool ok = false;
    while (queue.Next(&tag, &ok)) {
    }
  }

  // Waits for the operation, and cancels the call at `deadline`.
  bool Await(absl::Time deadline) {
    void* tag = nullptr;
    bool ok = false;
    if (queue.AsyncNext(&tag, &ok, absl::ToChronoTime(deadline)) == queue.GOT_EVENT) return ok;
    timed_out = true;
    context.TryCancel();
    queue.Next(&tag, &ok);
    return false;
  }

  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  bool timed_out = false;
};

class GrpcTransport final : public Transport {
 public:
  GrpcTransport(std::string address, Credentials credentials,
                std::shared_ptr<grpc::Channel> channel)
      : address_(std::move(address)),
        credentials_(std::move(credentials)),
        channel_(std::move(channel)),
        stub_(channel_) {}

  absl::Status Call(const Route& route, const Message& request, Message& response,
                    absl::Time deadline) override {
    Connect(deadline);
    CallState call;
    call.context.set_deadline(absl::ToChronoTime(deadline));
    AddHeaders(route, call.context);
    const auto reader =
        stub_.PrepareUnaryCall(&call.context, Path(route.method), request, &call.queue);
    grpc::Status status;
    reader->StartCall();
    reader->Finish(&response, &status, &call);
    call.Await(absl::InfiniteFuture());
    return Explain(status);
  }

  std::unique_ptr<Stream> Open(const Route& route, absl::Time deadline) override;

  bool reached() const override { return reached_; }

  void AddHeaders(const Route& route, grpc::ClientContext& context) const {
    // gRPC's own call credentials work only over TLS.
    if (!credentials_.token.empty())
      context.AddMetadata("authorization", "Bearer " + credentials_.token);
    if (!route.module.empty()) context.AddMetadata("telesym-module", route.module);
  }

  absl::Status Explain(const grpc::Status& status) {
    if (status.ok()) {
      reached_ = true;
      return absl::OkStatus();
    }
    const bool connected = Connected();
    const std::string cause = status.error_message();
    // gRPC's own way to shed a call, when the requests that it is receiving fill its memory.
    if (status.error_code() == grpc::StatusCode::RESOURCE_EXHAUSTED &&
        (cause == "Buffers full" || cause.starts_with("Received RST_STREAM"))) {
      return absl::UnavailableError(
          absl::StrCat("the daemon at ", address_, " is receiving too much at once"));
    }
    switch (CutOff(status) ? grpc::StatusCode::UNAVAILABLE : status.error_code()) {
      case grpc::StatusCode::DEADLINE_EXCEEDED:
        return absl::DeadlineExceededError(absl::StrCat(
            "the daemon at ", address_, " did not answer in time; try a longer timeout"));
      case grpc::StatusCode::UNIMPLEMENTED:
        return absl::UnimplementedError(absl::StrCat(
            "the server at ", address_, " is not a telesym daemon, or is too old for this call"));
      // A daemon that is shutting down cancels its calls.
      case grpc::StatusCode::CANCELLED:
      case grpc::StatusCode::UNAVAILABLE:
        if (connected) {
          return absl::UnavailableError(absl::StrCat("the daemon at ", address_, ": ", cause));
        }
        return ExplainNoConnection(cause);
      default:
        return {static_cast<absl::StatusCode>(status.error_code()), cause};
    }
  }

 private:
  // gRPC wraps the cause of a failed connection in several layers of its own.
  static absl::string_view LastClause(absl::string_view text) {
    const size_t colon = text.rfind(": ");
    return colon == absl::string_view::npos ? text : text.substr(colon + 2);
  }

  // gRPC gives the cause only as text, its own or OpenSSL's.
  absl::Status ExplainNoConnection(absl::string_view cause) const {
    const auto says = [&](absl::string_view words) { return absl::StrContains(cause, words); };
    const std::string daemon = "the daemon at " + address_;
    if (says("certificate verify failed")) {
      return absl::UnauthenticatedError(daemon +
                                        " has a certificate that is not trusted or is out of date; "
                                        "name its authority with --tls-ca");
    }
    if (says("is not in peer certificate")) {
      return absl::UnauthenticatedError(
          daemon + " has a certificate for other names; use one of those in the address");
    }
    if (says("wrong version number")) {
      return absl::UnauthenticatedError(
          daemon + " does not serve TLS; leave out the --tls options and TELESYM_TLS variables");
    }
    // A daemon hangs up without a word on a client that it will not talk to. So does one that is
    // stopping, which is the likelier cause once it has answered.
    absl::string_view advice = "start telesymd, or correct the address";
    const bool hung_up = !reached_ && (says("Socket closed") || says("reset by peer") ||
                                       says("Broken pipe") || says("andshake"));
    if (hung_up) {
      if (!credentials_.tls) {
        advice = "if it serves TLS, add --tls or --tls-ca";
      } else if (credentials_.tls->certificate_file.empty()) {
        advice =
            "if it wants a client certificate, add --tls-cert and --tls-key; if it does not serve "
            "TLS, leave out the --tls options";
      } else {
        advice = "it may not trust the client certificate, or does not serve TLS";
      }
    }
    return absl::UnavailableError(
        absl::StrCat("cannot reach ", daemon, " (", LastClause(cause), "); ", advice,
                     hung_up ? "; or it has reached its --max-connections" : ""));
  }

  bool Connected() {
    if (channel_->GetState(/*try_to_connect=*/false) != GRPC_CHANNEL_READY) return false;
    reached_ = true;
    return true;
  }

  // On failure the call goes ahead all the same, since only a call learns the cause.
  void Connect(absl::Time deadline) {
    if (Connected()) return;
    deadline = std::min(deadline, absl::Now() + kRefusalPatience);
    if (channel_->WaitForConnected(absl::ToChronoTime(deadline))) reached_ = true;
  }

  const std::string address_;
  const Credentials credentials_;
  const std::shared_ptr<grpc::Channel> channel_;
  Stub stub_;
  std::atomic<bool> reached_ = false;
};

// It is asynchronous underneath because a blocking stream has only one deadline, for its whole
// life.
class GrpcStream final : public Stream {
 public:
  GrpcStream(GrpcTransport& transport, Stub& stub, const Route& route, absl::Time deadline)
      : transport_(transport),
        stream_(stub.PrepareCall(&call_.context, Path(route.method), &call_.queue)) {
    transport.AddHeaders(route, call_.context);
    stream_->StartCall(this);
    writable_ = call_.Await(deadline);
  }

  ~GrpcStream() override {
    if (finished_) return;
    call_.context.TryCancel();
    Finish(absl::InfiniteFuture()).IgnoreError();
  }

  bool Write(const Message& message, absl::Time deadline) override {
    if (!writable_) return false;
    stream_->Write(message, this);
    return writable_ = call_.Await(deadline);
  }

  bool WritesDone(absl::Time deadline) override {
    if (!std::exchange(writable_, false)) return false;
    stream_->WritesDone(this);
    return call_.Await(deadline);
  }

  bool Read(Message& message, absl::Time deadline) override {
    stream_->Read(&message, this);
    return call_.Await(deadline);
  }

  absl::Status Finish(absl::Time deadline) override {
    finished_ = true;
    grpc::Status status;
    stream_->Finish(&status, this);
    call_.Await(deadline);
    if (call_.timed_out) status = {grpc::StatusCode::DEADLINE_EXCEEDED, ""};
    return transport_.Explain(status);
  }

 private:
  GrpcTransport& transport_;
  CallState call_;
  const std::unique_ptr<grpc::ClientAsyncReaderWriter<Message, Message>> stream_;
  bool writable_ = false;
  bool finished_ = false;
};

std::unique_ptr<Stream> GrpcTransport::Open(const Route& route, absl::Time deadline) {
  Connect(deadline);
  return std::make_unique<GrpcStream>(*this, stub_, route, deadline);
}

bool IsHost(absl::string_view host) {
  const bool bracketed = absl::StartsWith(host, "[") && absl::EndsWith(host, "]");
  const absl::string_view punctuation = bracketed ? "[]:.%" : ".-_";
  return !host.empty() && std::ranges::all_of(host, [&](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains(punctuation, c);
  });
}

}  // namespace

absl::Status CheckAddress(absl::string_view address) {
  const size_t colon = address.rfind(':');
  const absl::string_view digits = address.substr(colon + 1);
  int port = 0;
  if (colon != absl::string_view::npos && IsHost(address.substr(0, colon)) &&
      std::ranges::all_of(digits, absl::ascii_isdigit) && absl::SimpleAtoi(digits, &port) &&
      port > 0 && port <= 0xffff) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "\"", address, "\" is not a daemon's address; write HOST:PORT, as in 127.0.0.1:7433"));
}

absl::StatusOr<std::unique_ptr<Transport>> NewGrpcTransport(const std::string& address,
                                                            const Credentials& credentials) {
  RETURN_IF_ERROR(CheckAddress(address));
  ASSIGN_OR_RETURN(std::string token, ParseToken(credentials.token));
  ASSIGN_OR_RETURN(const auto security, SecurityOf(credentials.tls));
  return std::make_unique<GrpcTransport>(address, Credentials{std::move(token), credentials.tls},
                                         NewChannel(address, security));
}

void SilenceGrpc() {
  gpr_set_log_function([](gpr_log_func_args* /*entry*/) {});
}

}  // namespace telesym::client
