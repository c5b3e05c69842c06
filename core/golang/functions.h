// Feeds the index with the functions, lines and inlined calls of Go's function table.
#pragma once

#include <string>
#include <vector>

#include "core/golang/table.h"
#include "core/index/builder.h"

namespace telesym::golang {

// Functions that the builder already has stay as they are. Returns a sentence for each kind of
// damage.
std::vector<std::string> AddFunctions(const Table& table, IndexBuilder& builder);

}  // namespace telesym::golang
