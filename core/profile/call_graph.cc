#include "core/profile/call_graph.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace telesym::profile {
namespace {

// Adds up the totals of those nodes that are not below another of the same function or arc.
class OutermostSum {
 public:
  void Enter(const CallTree::Node& node) {
    if (open_++ == 0) sum_ += node.total;
    entered_ = true;
    inlined_ &= node.inlined;
  }
  void Leave() { --open_; }

  int64_t sum() const { return sum_; }
  bool entered() const { return entered_; }
  bool inlined() const { return inlined_; }

 private:
  int64_t sum_ = 0;
  uint32_t open_ = 0;
  bool entered_ = false;
  bool inlined_ = true;
};

}  // namespace

std::vector<FunctionCost> CallGraphOf(const Calls& calls) {
  std::vector<FunctionCost> costs;
  costs.reserve(calls.functions.size());
  for (uint32_t i = 0; i < calls.functions.size(); ++i) costs.push_back({i});
  std::vector<OutermostSum> totals(costs.size());
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, OutermostSum> arcs;
  std::vector<uint32_t> stack;
  const auto unwind_to = [&](size_t depth) {
    for (; stack.size() > depth; stack.pop_back()) {
      totals[stack.back()].Leave();
      if (stack.size() > 1) arcs[{stack[stack.size() - 2], stack.back()}].Leave();
    }
  };
  for (const Thread& thread : calls.threads) {
    for (const CallTree::Node& node : thread.tree.nodes) {
      if (node.depth == 0) continue;
      unwind_to(node.depth - 1);
      costs[node.function].self += node.self;
      totals[node.function].Enter(node);
      if (!stack.empty()) arcs[{stack.back(), node.function}].Enter(node);
      stack.push_back(node.function);
    }
  }
  for (const auto& [ends, arc] : arcs) {
    costs[ends.first].callees.push_back({ends.second, arc.sum(), arc.inlined()});
    costs[ends.second].callers.push_back({ends.first, arc.sum(), arc.inlined()});
  }
  std::erase_if(costs, [&](const FunctionCost& cost) { return !totals[cost.function].entered(); });
  const auto heavier = [](const Arc& a, const Arc& b) {
    return std::tie(b.weight, a.function) < std::tie(a.weight, b.function);
  };
  for (FunctionCost& cost : costs) {
    cost.total = totals[cost.function].sum();
    std::ranges::sort(cost.callers, heavier);
    std::ranges::sort(cost.callees, heavier);
  }
  std::ranges::stable_sort(costs, [](const FunctionCost& a, const FunctionCost& b) {
    return std::tie(b.self, b.total) < std::tie(a.self, a.total);
  });
  return costs;
}

}  // namespace telesym::profile
