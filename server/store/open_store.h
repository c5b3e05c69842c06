// Opens a store of either kind.
#pragma once

#include <memory>

#include "server/store/object_store.h"
#include "server/store/store_options.h"

namespace telesym {

// Once this succeeds, `options.location` is known to hold no password, and may be logged.
absl::StatusOr<std::unique_ptr<ObjectStore>> OpenStore(const StoreOptions& options);
// The same, but it makes no directory.
absl::StatusOr<std::unique_ptr<ObjectStore>> OpenExistingStore(const StoreOptions& options);

}  // namespace telesym
