// A Breakpad symbol file as a source of functions, lines and inlined calls.
#pragma once

#include "core/convert/source.h"

namespace telesym {

bool IsBreakpad(Bytes bytes);
absl::StatusOr<std::unique_ptr<Source>> OpenBreakpad(Bytes bytes);

}  // namespace telesym
