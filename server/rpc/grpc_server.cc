#include "server/rpc/grpc_server.h"

#include <grpc/grpc.h>
#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>

#include <atomic>
#include <future>
#include <mutex>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "core/base/text.h"
#include "server/rpc/artifacts.h"
#include "server/rpc/column_writer.h"
#include "server/rpc/functions.h"
#include "server/rpc/nested_writer.h"
#include "spdlog/spdlog.h"
#include "telesym/v1/artifacts.grpc.pb.h"
#include "telesym/v1/symbolizer.grpc.pb.h"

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
          .cancelled = [context] { return context->IsCancelled(); }};
}

class SymbolizerService final : public v1::SymbolizerService::Service {
 public:
  using Stream = grpc::ServerReaderWriter<v1::SymbolizeStreamResponse, v1::SymbolizeStreamRequest>;

  explicit SymbolizerService(Library& library) : library_(library) {}

  grpc::Status Symbolize(ServerContext* context, const v1::SymbolizeRequest* request,
                         v1::SymbolizeResponse* response) override {
    const auto modules =
        ModuleLookup::OpenAll(library_, request->modules(), request->options(), CallOf(context));
    return ToGrpc(modules.ok() ? WriteNested(*modules, request->options(), *response)
                               : modules.status());
  }

  grpc::Status SymbolizeColumns(ServerContext* context, const v1::SymbolizeColumnsRequest* request,
                                v1::SymbolizeColumnsResponse* response) override {
    ColumnWriter writer;
    return ToGrpc(Answer(context, *request, writer, *response->mutable_columns()));
  }

  grpc::Status SymbolizeStream(ServerContext* context, Stream* stream) override {
    ColumnWriter writer;
    while (BeginIdle(context)) {
      v1::SymbolizeStreamRequest request;
      const bool more = stream->Read(&request);
      EndIdle(context);
      if (!more) return grpc::Status::OK;
      v1::SymbolizeStreamResponse response;
      const absl::Status status = Answer(context, request, writer, *response.mutable_columns());
      if (!status.ok()) return ToGrpc(status);
      if (!stream->Write(response)) return grpc::Status::CANCELLED;
    }
    return {grpc::StatusCode::UNAVAILABLE, kDraining};
  }

  grpc::Status FindFunction(ServerContext* context, const v1::FindFunctionRequest* request,
                            v1::FindFunctionResponse* response) override {
    return ToGrpc(telesym::FindFunction(library_, *request, CallOf(context), *response));
  }

  // A client may keep a stream open for ever, so a drain cannot wait for it to close.
  void EndStreams() {
    const std::lock_guard lock(mutex_);
    draining_ = true;
    for (ServerContext* context : idle_) {
      grpc_call_cancel_with_status(context->c_call(), GRPC_STATUS_UNAVAILABLE, kDraining, nullptr);
    }
  }

 private:
  template <typename Request>
  absl::Status Answer(const ServerContext* context, const Request& request, ColumnWriter& writer,
                      v1::Columns& out) {
    ASSIGN_OR_RETURN(
        const std::vector<ModuleLookup> modules,
        ModuleLookup::OpenAll(library_, request.modules(), request.options(), CallOf(context)));
    return writer.Write(modules, request.options(), out);
  }

  bool BeginIdle(ServerContext* context) {
    const std::lock_guard lock(mutex_);
    return !draining_ && idle_.insert(context).second;
  }

  void EndIdle(ServerContext* context) {
    const std::lock_guard lock(mutex_);
    idle_.erase(context);
  }

  Library& library_;
  std::mutex mutex_;
  bool draining_ = false;
  absl::flat_hash_set<ServerContext*> idle_;
};

class ArtifactService final : public v1::ArtifactService::Service {
 public:
  explicit ArtifactService(const Artifacts& artifacts) : artifacts_(artifacts) {}

  grpc::Status FindMissing(ServerContext* context, const v1::FindMissingRequest* request,
                           v1::FindMissingResponse* response) override {
    return ToGrpc(artifacts_.FindMissing(*request, CallOf(context), *response));
  }

  grpc::Status Upload(ServerContext* context, grpc::ServerReader<v1::UploadRequest>* reader,
                      v1::UploadResponse* response) override {
    const auto read = [&](v1::UploadRequest& message) { return reader->Read(&message); };
    return ToGrpc(artifacts_.Upload(read, CallOf(context), context->peer(), *response));
  }

  grpc::Status GetUploadOffset(ServerContext*, const v1::GetUploadOffsetRequest* request,
                               v1::GetUploadOffsetResponse* response) override {
    return ToGrpc(artifacts_.GetUploadOffset(*request, *response));
  }

  grpc::Status GetBuild(ServerContext* context, const v1::GetBuildRequest* request,
                        v1::GetBuildResponse* response) override {
    return ToGrpc(artifacts_.GetBuild(*request, CallOf(context), *response));
  }

  grpc::Status ExportBuild(ServerContext* context, const v1::ExportBuildRequest* request,
                           grpc::ServerWriter<v1::ExportBuildResponse>* writer) override {
    const auto write = [&](const v1::ExportBuildResponse& message) {
      return writer->Write(message);
    };
    return ToGrpc(artifacts_.ExportBuild(*request, CallOf(context), write));
  }

  grpc::Status ListBuilds(ServerContext*, const v1::ListBuildsRequest* request,
                          v1::ListBuildsResponse* response) override {
    return ToGrpc(artifacts_.ListBuilds(*request, *response));
  }

  grpc::Status DeleteBuild(ServerContext* context, const v1::DeleteBuildRequest* request,
                           v1::DeleteBuildResponse* response) override {
    return ToGrpc(artifacts_.DeleteBuild(*request, context->peer(), *response));
  }

 private:
  const Artifacts artifacts_;
};

// Counts the calls that are being handled or whose replies are being written.
struct CallCounter final : grpc::Server::GlobalCallbacks {
  void PreSynchronousRequest(ServerContext*) override { ++calls; }
  void PostSynchronousRequest(ServerContext*) override { --calls; }

  static inline std::atomic<int> calls = 0;
};

class Server final : public GrpcServer {
 public:
  Server(Library& library, const Options& options)
      : symbolizer_(library), artifacts_(Artifacts(library, options.max_upload_size)) {}

  absl::Status Listen(const std::string& address) {
    const size_t colon = address.rfind(':');
    int port = 0;
    if (colon == std::string::npos || !absl::SimpleAtoi(address.substr(colon + 1), &port) ||
        port < 0 || port > 65535) {
      return absl::InvalidArgumentError(
          absl::StrCat("cannot listen on ", address, ": expected HOST:PORT"));
    }
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
    // By default a second daemon would share the port, and take half of the calls.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.SetMaxReceiveMessageSize(kMaxMessageSize);
    builder.RegisterService(&symbolizer_).RegisterService(&artifacts_);
    server_ = builder.BuildAndStart();
    if (!server_) {
      return absl::UnavailableError(absl::StrCat(
          "cannot listen on ", address, ": it is in use, or not this machine's; try --listen"));
    }
    for (const char* service :
         {v1::SymbolizerService::service_full_name(), v1::ArtifactService::service_full_name()}) {
      server_->GetHealthCheckService()->SetServingStatus(service, true);
    }
    address_ = absl::StrCat(address.substr(0, colon + 1), port);
    return absl::OkStatus();
  }

  std::string address() const override { return address_; }

  void Drain(absl::Duration limit) override {
    server_->GetHealthCheckService()->Shutdown();
    symbolizer_.EndStreams();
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
  SymbolizerService symbolizer_;
  ArtifactService artifacts_;
  std::unique_ptr<grpc::Server> server_;
  std::string address_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(Library& library,
                                                              const Options& options) {
  gpr_set_log_function(
      [](gpr_log_func_args* entry) { spdlog::debug("gRPC: {}", Printable(entry->message)); });
  // Debian builds gRPC's mutexes with a deadlock detector that every lock pays for.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  grpc::Server::SetGlobalCallbacks(new CallCounter);  // gRPC owns it.
  auto server = std::make_unique<Server>(library, options);
  RETURN_IF_ERROR(server->Listen(options.address));
  return server;
}

}  // namespace telesym
