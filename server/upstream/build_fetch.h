// Gets one build's files from the upstream servers, verifies them, and stores them.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "server/cache/libraries.h"
#include "server/upstream/upstream_server.h"

namespace telesym {

// Thread-safe. Its errors are as UpstreamServer's, and RESOURCE_EXHAUSTED or another lasting one if
// the library refuses the files.
class BuildFetcher {
 public:
  using Servers = std::vector<std::unique_ptr<UpstreamServer>>;

  BuildFetcher(Libraries& libraries, WorkerPool& workers, Servers servers)
      : libraries_(libraries), workers_(workers), servers_(std::move(servers)) {}

  // The error that Fetch would give for an unknown build, if it would make no request.
  std::optional<absl::Status> Recall(const ModuleId& id) const;

  // Fetches a build that the library lacks, or the rest of one that was fetched before. On success
  // the library has the build, and the result says whether a fault kept one of its files out.
  enum class Outcome { kSettled, kInterrupted };
  absl::StatusOr<Outcome> Fetch(Library& library, const ModuleId& id,
                                const Cancelled& cancelled) const;

 private:
  enum class Role { kDebugInfo, kExecutable, kDwz };
  struct Fetched {
    File contents;
    FileRecord record;
  };

  absl::StatusOr<Fetched> Download(const BuildRecord& build, Role role,
                                   const Cancelled& cancelled) const;
  absl::Status Verify(const BuildRecord& build, Role role, Fetched& file,
                      const Cancelled& cancelled) const;
  absl::Status Store(Library& library, const std::vector<Fetched>& files,
                     const Cancelled& cancelled) const;

  Libraries& libraries_;
  WorkerPool& workers_;
  Servers servers_;
};

}  // namespace telesym
