// `telesymd verify`: checks every tenant of a store, beside running daemons or not.
#pragma once

#include <ostream>

#include "server/housekeeping/options.h"
#include "server/store/object_store.h"

namespace telesym {

// Prints each finding, and logs a summary for each tenant. DATA_LOSS if any damage is left.
absl::Status VerifyStore(ObjectStore& store, int converter_version, const VerifyOptions& options,
                         std::ostream& out);

}  // namespace telesym
