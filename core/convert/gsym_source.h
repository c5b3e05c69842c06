// Gsym files as a source of symbols.
#pragma once

#include "core/convert/source.h"

namespace telesym {

bool IsGsym(Bytes bytes);
absl::StatusOr<std::unique_ptr<Source>> OpenGsym(Bytes bytes);

}  // namespace telesym
