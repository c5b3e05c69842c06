// One debuginfod server: how to ask it, what it lacks, and whether it is up.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "server/net/http_client.h"
#include "server/upstream/recent_results.h"
#include "server/upstream/upstream.h"

namespace telesym {

// Thread-safe. A `path` is such as "HEX/debuginfo". The errors are:
//   NOT_FOUND    it has no such file, with no message; or, with one, it has nothing that will do,
//                or has been down too long to wait for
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
                   const std::function<bool()>& cancelled);

 private:
  struct Outage {
    absl::Status cause;
    absl::Duration last_failure;  // As SteadyNow gives it.
    absl::Duration length;
    absl::Duration pause;
    std::string path;  // What failed last.
  };

  explicit UpstreamServer(Upstream::Options options) : options_(std::move(options)) {}

  absl::StatusOr<HttpResponse> Follow(const std::string& path, const File& out,
                                      const std::function<bool()>& cancelled);
  absl::StatusOr<std::string> Download(const std::string& path, const File& out,
                                       const std::function<bool()>& cancelled);

  // These need the mutex.
  std::optional<absl::Status> KnownError(const std::string& path) const;
  absl::Status OutageError() const;
  void NoteFailure(const std::string& path, const absl::Status& cause, bool was_probe);

  const Upstream::Options options_;
  std::string origin_;
  std::string base_url_;  // With no credentials.
  std::string authorization_;
  HttpClient http_;

  std::mutex mutex_;
  RecentResults misses_;
  std::optional<Outage> outage_;
  bool probing_ = false;  // In an outage, one request at a time is let through.
};

}  // namespace telesym
