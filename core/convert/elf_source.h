// An ELF file as a source of symbols: the container, its symbol tables and its DWARF.
#pragma once

#include "core/convert/source.h"

namespace telesym {

bool IsElf(Bytes bytes);
absl::StatusOr<std::unique_ptr<Source>> OpenElf(Bytes bytes);

}  // namespace telesym
