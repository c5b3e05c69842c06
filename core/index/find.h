// Finds where functions start, by name.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/base/address.h"
#include "core/index/index.h"

namespace telesym {

// The names point into the index.
struct FoundFunction {
  absl::string_view linkage_name;
  absl::string_view display_name;  // Empty if it is the same.
  VirtualAddress address;
  uint32_t size;  // 0 if unknown.
  bool indirect;  // The code only chooses the real function.
};

// The first `limit` matches by address, one for each address. `name` is a symbol, a linkage name or
// a name for people, which may lack its parameters, template arguments and return type. A
// function's name also finds its clones, under their own symbols, but never its cold part or an
// inlined copy. It takes one pass over the index's names.
std::vector<FoundFunction> FindFunctions(const Index& index, absl::string_view name, size_t limit);

}  // namespace telesym
