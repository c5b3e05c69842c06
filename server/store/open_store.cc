#include "server/store/open_store.h"

#include <unistd.h>

#include "absl/strings/match.h"
#include "server/store/directory_store.h"
#include "server/store/s3_store.h"

namespace telesym {

absl::StatusOr<std::unique_ptr<ObjectStore>> OpenStore(const StoreOptions& options) {
  if (absl::StartsWithIgnoreCase(options.location, "s3:")) return OpenS3Store(options);
  if (options.location.empty() || absl::StrContains(options.location, "://")) {
    return absl::InvalidArgumentError("a store is a directory or s3://BUCKET/PREFIX");
  }
  // Replicas that each fell back on a directory of their own would seem to work.
  if (!options.s3.endpoint.empty()) {
    return absl::InvalidArgumentError("--s3-endpoint needs --store s3://BUCKET/PREFIX");
  }
  return OpenDirectoryStore(options.location);
}

absl::StatusOr<std::unique_ptr<ObjectStore>> OpenExistingStore(const StoreOptions& options) {
  const std::string& path = options.location;
  if (!absl::StrContains(path, "://") && access(path.c_str(), F_OK) != 0) {
    return ErrnoError("there is no store at " + path);
  }
  return OpenStore(options);
}

}  // namespace telesym
