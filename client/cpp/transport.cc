#include "client/cpp/transport.h"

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
#include "core/base/status_macros.h"

namespace telesym::client {
namespace {

constexpr int kMaxMessageSize = 64 << 20;
// How long a call waits for a daemon that refuses connections, as one that is starting does.
constexpr absl::Duration kRefusalPatience = absl::Milliseconds(500);
// How long a host that says nothing at all gets.
constexpr int kConnectTimeoutMs = 5000;

using Stub = grpc::TemplatedGenericStub<Message, Message>;

std::shared_ptr<grpc::Channel> NewChannel(const std::string& address) {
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
  return grpc::CreateCustomChannel("dns:///" + address, grpc::InsecureChannelCredentials(),
                                   arguments);
}

std::string Path(absl::string_view method) { return absl::StrCat("/telesym.v1.", method); }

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
  explicit GrpcTransport(const std::string& address)
      : address_(address), channel_(NewChannel(address)), stub_(channel_) {}

  absl::Status Call(absl::string_view method, const Message& request, Message& response,
                    absl::Time deadline) override {
    Connect(deadline);
    CallState call;
    call.context.set_deadline(absl::ToChronoTime(deadline));
    const auto reader = stub_.PrepareUnaryCall(&call.context, Path(method), request, &call.queue);
    grpc::Status status;
    reader->StartCall();
    reader->Finish(&response, &status, &call);
    call.Await(absl::InfiniteFuture());
    return Explain(status);
  }

  std::unique_ptr<Stream> Open(absl::string_view method, absl::Time deadline) override;

  bool reached() const override { return reached_; }

  absl::Status Explain(const grpc::Status& status) {
    if (status.ok()) {
      reached_ = true;
      return absl::OkStatus();
    }
    const bool connected = Connected();
    const std::string cause = status.error_message();
    switch (status.error_code()) {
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
        return absl::UnavailableError(absl::StrCat("cannot reach the daemon at ", address_, " (",
                                                   LastClause(cause),
                                                   "); start telesymd, or correct the address"));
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
  const std::shared_ptr<grpc::Channel> channel_;
  Stub stub_;
  std::atomic<bool> reached_ = false;
};

// It is asynchronous underneath because a blocking stream has only one deadline, for its whole
// life.
class GrpcStream final : public Stream {
 public:
  GrpcStream(GrpcTransport& transport, Stub& stub, absl::string_view method, absl::Time deadline)
      : transport_(transport),
        stream_(stub.PrepareCall(&call_.context, Path(method), &call_.queue)) {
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

std::unique_ptr<Stream> GrpcTransport::Open(absl::string_view method, absl::Time deadline) {
  Connect(deadline);
  return std::make_unique<GrpcStream>(*this, stub_, method, deadline);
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

absl::StatusOr<std::unique_ptr<Transport>> NewGrpcTransport(const std::string& address) {
  RETURN_IF_ERROR(CheckAddress(address));
  return std::make_unique<GrpcTransport>(address);
}

}  // namespace telesym::client
