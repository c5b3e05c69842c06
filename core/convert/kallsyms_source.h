// A kernel's /proc/kallsyms or System.map as a source of symbols.
#pragma once

#include "core/convert/source.h"

namespace telesym {

bool IsKallsyms(Bytes bytes);
absl::StatusOr<std::unique_ptr<Source>> OpenKallsyms(Bytes bytes);

}  // namespace telesym
