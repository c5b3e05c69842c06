// The mapping.txt of R8 or ProGuard as a source. Its index has no addresses, only an attachment.
#pragma once

#include "core/convert/source.h"

namespace telesym {

bool IsMapping(Bytes bytes);
absl::StatusOr<std::unique_ptr<Source>> OpenMapping(Bytes bytes);

}  // namespace telesym
