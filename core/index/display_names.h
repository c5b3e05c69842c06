// Makes the name that people read for each function.
#pragma once

#include <vector>

#include "core/base/large_vector.h"
#include "core/index/format.h"

namespace telesym {

struct IndexTables;
class StringPool;

struct DisplayNames {
  // Into `strings`, one for each function; empty if it reads as its linkage name.
  std::vector<index_format::StringRef> refs;
  LargeVector<char> strings;
};

// Demangles each linkage name or, failing that, takes the function's name in `qualified_names`.
DisplayNames MakeDisplayNames(const IndexTables& tables, const StringPool& qualified_names,
                              int threads);

}  // namespace telesym
