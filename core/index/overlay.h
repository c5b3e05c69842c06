// Flattens overlapping address ranges into ranges that do not overlap.
#pragma once

#include <algorithm>
#include <span>

#include "absl/container/inlined_vector.h"
#include "core/base/address.h"

namespace telesym {

// Calls emit(range, item), in address order, for each stretch in which `item` is the best of those
// that cover it. Each item has a non-empty `range`, and `worse` is a strict total order on them.
// Reorders `items`.
template <typename Item, typename Worse, typename Emit>
void Overlay(std::span<Item> items, Worse worse, Emit emit) {
  std::sort(items.begin(), items.end(),
            [](const Item& a, const Item& b) { return a.range.start < b.range.start; });
  const auto order = [&](const Item* a, const Item* b) { return worse(*a, *b); };
  absl::InlinedVector<const Item*, 64> open;
  const Item* shown = nullptr;
  uint64_t shown_from = 0;
  for (auto next = items.begin(); next != items.end() || !open.empty();) {
    uint64_t address = open.empty() ? next->range.start : open.front()->range.end;
    if (next != items.end()) address = std::min(address, next->range.start);
    for (; next != items.end() && next->range.start == address; ++next) {
      open.push_back(&*next);
      std::push_heap(open.begin(), open.end(), order);
    }
    while (!open.empty() && open.front()->range.end <= address) {
      std::pop_heap(open.begin(), open.end(), order);
      open.pop_back();
    }
    const Item* best = open.empty() ? nullptr : open.front();
    if (best == shown) continue;
    if (shown != nullptr) emit(AddressRange{shown_from, address}, *shown);
    shown = best;
    shown_from = address;
  }
}

}  // namespace telesym
