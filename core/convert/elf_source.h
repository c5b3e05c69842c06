// An ELF file as a source of symbols: the container, its symbol tables and its DWARF.
#pragma once

#include "core/convert/source.h"

namespace telesym {

bool IsElf(Bytes bytes);
// Whether it is a relocatable file but no kernel module, .dwo, .dwp or dwz file. OpenElf refuses
// these. A damaged or partial file is not one.
bool IsUnlinkedObject(Bytes whole_file);
absl::StatusOr<std::unique_ptr<Source>> OpenElf(Bytes bytes);

}  // namespace telesym
