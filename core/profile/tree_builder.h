// Grows a call tree one stack at a time.
#pragma once

#include <algorithm>
#include <numeric>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/profile/call_tree.h"

namespace telesym::profile {

class TreeBuilder {
 public:
  static constexpr uint32_t kRoot = 0;

  size_t size() const { return nodes_.size(); }

  uint32_t Child(uint32_t parent, uint32_t function, bool inlined) {
    const auto [entry, added] = children_.try_emplace({parent, function, inlined}, nodes_.size());
    if (added) nodes_.push_back({function, parent, nodes_[parent].depth + 1, inlined, 0, 0});
    return entry->second;
  }

  void AddSelf(uint32_t node, int64_t value) { nodes_[node].self += value; }

  // `before(a, b)` orders the children of a node.
  template <typename Before>
  CallTree Finish(Before before) && {
    children_ = {};
    std::vector<uint32_t> sizes(size(), 1);
    for (CallTree::Node& node : nodes_) node.total = node.self;
    for (size_t i = size() - 1; i > 0; --i) {
      nodes_[nodes_[i].parent].total += nodes_[i].total;
      sizes[nodes_[i].parent] += sizes[i];
    }
    std::vector<uint32_t> order(size() - 1);
    std::iota(order.begin(), order.end(), 1);
    std::ranges::stable_sort(order, [&](uint32_t a, uint32_t b) {
      if (nodes_[a].parent != nodes_[b].parent) return nodes_[a].parent < nodes_[b].parent;
      return before(nodes_[a], nodes_[b]);
    });
    // A node's number is above its parent's, so in this order it is placed before its children.
    CallTree tree = {std::vector(size(), nodes_[kRoot])};
    std::vector<uint32_t> places(size(), 0);
    std::vector<uint32_t> filled(size(), 1);
    for (const uint32_t i : order) {
      const uint32_t parent = nodes_[i].parent;
      places[i] = places[parent] + filled[parent];
      filled[parent] += sizes[i];
      tree.nodes[places[i]] = nodes_[i];
      tree.nodes[places[i]].parent = places[parent];
    }
    return tree;
  }

 private:
  std::vector<CallTree::Node> nodes_ = {{}};
  absl::flat_hash_map<std::tuple<uint32_t, uint32_t, bool>, uint32_t> children_;
};

}  // namespace telesym::profile
