// Checks a tenant's stored builds, a page at a time, and mends what is derived.
#pragma once

#include <string>

#include "core/base/cancelled.h"
#include "server/store/object_store.h"
#include "telesym/v1/verify.pb.h"

namespace telesym {

// Does what VerifyBuilds promises. It checks the indexes of this converter alone.
absl::StatusOr<v1::VerifyBuildsResponse> VerifyPage(ObjectStore& store, const std::string& tenant,
                                                    int converter_version,
                                                    const v1::VerifyBuildsRequest& request,
                                                    const Cancelled& cancelled);

}  // namespace telesym
