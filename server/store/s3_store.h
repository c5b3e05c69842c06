// An object store in an S3 bucket, with local copies of what it fetches.
#pragma once

#include <memory>

#include "server/store/object_store.h"
#include "server/store/store_options.h"

namespace telesym {

// The bucket must exist, and S3 be up.
absl::StatusOr<std::unique_ptr<ObjectStore>> OpenS3Store(const StoreOptions& options);

}  // namespace telesym
