// A DEX file, or a vdex with its DEX files, as a source of methods and lines.
#pragma once

#include "core/convert/source.h"

namespace telesym {

// Compact DEX counts, so that it is refused by name.
bool IsDex(Bytes bytes);
absl::StatusOr<std::unique_ptr<Source>> OpenDex(Bytes bytes);

bool IsVdex(Bytes bytes);
// Most are so, and a search should pass over them.
bool IsVdexWithoutDex(Bytes bytes);
absl::StatusOr<std::unique_ptr<Source>> OpenVdex(Bytes bytes);

}  // namespace telesym
