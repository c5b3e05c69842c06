// A call's messages over gRPC, each under the limits on memory and on a client's time.
#pragma once

#include <grpc/grpc.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/support/sync_stream.h>

#include <mutex>

#include "absl/container/flat_hash_set.h"
#include "core/base/status_macros.h"
#include "server/access/watchdog.h"
#include "server/rpc/gateway.h"
#include "server/rpc/value_count.h"

namespace telesym {

inline constexpr char kDraining[] = "the server is shutting down";

using GrpcStream = grpc::ServerReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;

// The two-way streams that are waiting for a request. A client may keep one open for ever, so a
// drain cannot wait for it to close.
class IdleStreams {
 public:
  bool Add(grpc::ServerContext* context) {
    const std::lock_guard lock(mutex_);
    return !draining_ && idle_.insert(context).second;
  }

  void Remove(grpc::ServerContext* context) {
    const std::lock_guard lock(mutex_);
    idle_.erase(context);
  }

  void EndAll() {
    const std::lock_guard lock(mutex_);
    draining_ = true;
    for (grpc::ServerContext* context : idle_) {
      grpc_call_cancel_with_status(context->c_call(), GRPC_STATUS_UNAVAILABLE, kDraining, nullptr);
    }
  }

 private:
  std::mutex mutex_;
  bool draining_ = false;
  absl::flat_hash_set<grpc::ServerContext*> idle_;
};

class GrpcMessages final : public CarriedMessages {
 public:
  using Message = google::protobuf::MessageLite;
  using Codec = grpc::SerializationTraits<Message>;

  GrpcMessages(const Gateway::Entry& entry, grpc::ServerContext* context, GrpcStream& stream,
               Permit& permit, Watch& watch, IdleStreams& idle)
      : entry_(entry),
        context_(context),
        stream_(stream),
        permit_(permit),
        watch_(watch),
        idle_(idle) {}

  bool Read(Message& request) override {
    permit_.HoldMessage(0).IgnoreError();
    grpc::ByteBuffer bytes;
    return Receive(bytes) && Check(HoldRequest(bytes)) &&
           (Codec::Deserialize(&bytes, &request).ok() || Check(MalformedRequest(request)));
  }

  bool Write(const Message& response) override {
    grpc::ByteBuffer bytes;
    bool owned = false;
    if (!Codec::Serialize(response, &bytes, &owned).ok() ||
        !Check(permit_.HoldMessage(bytes.Length()))) {
      return false;
    }
    grpc::WriteOptions options;
    // The headers, the reply and the status then leave in one write, after the handler returns.
    if (!entry_.descriptor.server_streaming()) options.set_last_message();
    watch_.Await();
    const bool written = stream_.Write(bytes, options);
    watch_.Stop();
    return written;
  }

 private:
  absl::Status HoldRequest(grpc::ByteBuffer& bytes) {
    // A request of this size cannot grow past a MiB.
    constexpr size_t kTooSmallToCount = 16 << 10;
    if (bytes.Length() <= kTooSmallToCount) return absl::OkStatus();
    grpc::ProtoBufferReader reader(&bytes);
    ASSIGN_OR_RETURN(const size_t values, CountValues(*entry_.descriptor.input_type(), reader));
    return permit_.HoldMessage(bytes.Length() + values * kSizeOfValue);
  }

  bool Receive(grpc::ByteBuffer& bytes) {
    // A drain waits for the others.
    const bool two_way = entry_.slots == Resource::kStreams;
    if (two_way && !idle_.Add(context_)) return Check(absl::UnavailableError(kDraining));
    two_way ? watch_.AwaitIdle() : watch_.AwaitPiece();
    const bool more = stream_.Read(&bytes);
    watch_.GotPiece(bytes.Length());
    if (two_way) idle_.Remove(context_);
    return more;
  }

  const Gateway::Entry& entry_;
  grpc::ServerContext* const context_;
  GrpcStream& stream_;
  Permit& permit_;
  Watch& watch_;
  IdleStreams& idle_;
};

}  // namespace telesym
