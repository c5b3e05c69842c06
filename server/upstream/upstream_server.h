// One debuginfod server: how to ask it, what it lacks, and whether it is up.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "core/base/cancelled.h"
#include "server/net/http_client.h"
#include "server/upstream/recent_results.h"
#include "server/upstream/upstream.h"

namespace telesym {

// Thread-safe. A `path` is such as "HEX/debuginfo". The errors are:
//   NOT_FOUND    it has no such file, with no message; or, with one, it has nothing that will do,
//                or has failed for too long to wait for
//   UNAVAILABLE  a fault that may pass
//   CANCELLED
class UpstreamServer {
 public:
  // Judges a download, given the name that the server has for it, if any. Any error but
  // UNAVAILABLE and CANCELLED refuses the file.
  using Check = absl::FunctionRef<absl::Status(absl::string_view name)>;

  // An error does not quote the URL.
  static absl::StatusOr<std::unique_ptr<UpstreamServer>> Create(const std::string& url,
                                                                const Upstream::Options& options);

  // Its scheme, host and port. The rest of its URL may be secret.
  const std::string& origin() const { return origin_; }

  // The error that Get would give at once, if it would make no request.
  std::optional<absl::Status> Recall(const std::string& path);
  absl::Status Get(const std::string& path, const File& out, Check check,
                   const Cancelled& cancelled);

 private:
  // A run of faults, of the whole server or of one file.
  struct Failures {
    void Add(const absl::Status& error);

    absl::Status cause;   // OK if there has been none.
    absl::Duration last;  // As SteadyNow gives it.
    absl::Duration length;
    absl::Duration pause;
  };

  explicit UpstreamServer(Upstream::Options options) : options_(std::move(options)) {}

  absl::StatusOr<HttpResponse> Follow(const std::string& path, const File& out,
                                      absl::Duration timeout, const Cancelled& cancelled);
  // Tells a fault of the server from a fault of the one file that `failed` was for.
  bool IsDown(const absl::StatusOr<HttpResponse>& failed, const File& scratch,
              const Cancelled& cancelled);
  absl::Status ErrorOf(const Failures& failures, absl::string_view scope = "") const;

  // These need the mutex.
  std::optional<absl::Status> KnownError(const std::string& path) const;
  absl::Status NoteOutage(const std::string& path, const absl::Status& cause, bool was_trial);
  absl::Status NoteFileFault(const std::string& path, const absl::Status& cause);

  const Upstream::Options options_;
  std::string origin_;
  std::string base_url_;  // With no credentials.
  std::string authorization_;
  HttpClient http_;

  std::mutex mutex_;
  RecentResults<absl::Status> misses_;
  RecentResults<Failures> file_faults_;
  std::optional<Failures> outage_;
  bool in_trial_ = false;  // In an outage, one request at a time is let through.
};

}  // namespace telesym
