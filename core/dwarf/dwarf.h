// Reads DWARF 2 to 5 into an index, one unit at a time.
#pragma once

#include <string>
#include <vector>

#include "core/base/address.h"
#include "core/base/architecture.h"
#include "core/dwarf/sections.h"
#include "core/index/builder.h"

namespace telesym::dwarf {

// Adds the functions, inlined calls and lines that lie in `code`. Returns a sentence for each kind
// of thing that had to be left out.
std::vector<std::string> AddDwarf(const Sections& sections, const AddressSet& code,
                                  Architecture architecture, IndexBuilder& builder);

}  // namespace telesym::dwarf
