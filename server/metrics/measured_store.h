// Counts and times what is done to an object store.
#pragma once

#include <memory>

#include "server/store/object_store.h"

namespace telesym::metrics {

std::unique_ptr<ObjectStore> Measured(std::unique_ptr<ObjectStore> store);

}  // namespace telesym::metrics
