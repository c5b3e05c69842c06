// The builds that one request of CrashService uses, each opened once.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "server/cache/library.h"
#include "server/rpc/call.h"
#include "telesym/v1/crash.pb.h"

namespace telesym::crash {

// Why a frame is not resolved.
struct Failure {
  v1::FrameStatus status;
  std::string message;

  // From a result that is not OK.
  static Failure Of(const v1::ModuleResult& result);
  void WriteTo(v1::CrashFrame& frame) const;
};

// Whether asking again may give another answer.
inline bool MayPass(v1::FrameStatus status) {
  return status == v1::FRAME_STATUS_PENDING || status == v1::FRAME_STATUS_UNAVAILABLE;
}

class Builds {
 public:
  struct Opened {
    std::shared_ptr<const OpenBuild> build;  // If null, `failure` says why.
    Failure failure;
  };

  // Opens the builds that `options` name. The arguments must outlive the result.
  static absl::StatusOr<Builds> Open(Library& library, const Call& call,
                                     const v1::CrashOptions& options);

  // Starts a load, so that it overlaps with others.
  void Prefetch(const std::string& id);
  // The result lasts as long as this object.
  const Opened& Get(const std::string& id);
  // As Get, and a miss counts for `telesym missing`.
  const Opened& Want(const std::string& id, absl::string_view name, size_t addresses);

  // Counts one search by name, and says whether it is within the limit.
  bool MayInfer() { return ++inferences_ <= kMaxInferences; }

  // One for each distinct ID of `with_ids`.
  const std::vector<const Opened*>& named() const { return named_; }
  const v1::CrashOptions& options() const { return options_; }
  Library& library() const { return library_; }
  // Its deadline is the end of the wait for all of the request's builds.
  const Call& call() const { return call_; }

 private:
  static constexpr int kMaxInferences = 10'000;

  struct Entry {
    std::optional<BuildCache::Ticket> ticket;
    Opened opened;
  };

  Builds(Library& library, const Call& call, const v1::CrashOptions& options);

  Library& library_;
  Call call_;
  const v1::CrashOptions& options_;
  const absl::Time end_;
  const absl::Time end_for_cached_;
  absl::node_hash_map<std::string, Entry> entries_;
  const Opened too_many_;
  std::vector<const Opened*> named_;
  int inferences_ = 0;
};

}  // namespace telesym::crash
