// Each function's cost, and that of each arc from a caller to a callee.
#pragma once

#include <cstdint>
#include <vector>

#include "core/profile/call_tree.h"

namespace telesym::profile {

struct Arc {
  uint32_t function;  // At the other end.
  int64_t weight;
  bool inlined;  // Every such call was.
};

// A sample counts once in a total or a weight, however often its stack repeats the function or arc.
struct FunctionCost {
  uint32_t function;
  int64_t self = 0;
  int64_t total = 0;
  std::vector<Arc> callers = {};  // Heaviest first, as the callees are.
  std::vector<Arc> callees = {};
};

// The functions that are in some sample, by self cost and then by total, heaviest first.
std::vector<FunctionCost> CallGraphOf(const Calls& calls);

}  // namespace telesym::profile
