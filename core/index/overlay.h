// Flattens overlapping address ranges into ranges that do not overlap.
#pragma once

#include <algorithm>
#include <span>

#include "absl/container/inlined_vector.h"
#include "core/base/address.h"

namespace telesym {

namespace overlay_internal {

// A priority queue that is a plain stack for as long as each item is better than the last, which
// is how nested ranges come.
template <typename Item, typename Worse>
class OpenItems {
 public:
  explicit OpenItems(Worse worse) : worse_(worse) {}

  void Add(const Item& item) {
    if (stack_.empty() || worse_(*stack_.back(), item)) return stack_.push_back(&item);
    heap_.push_back(&item);
    std::push_heap(heap_.begin(), heap_.end(), Order());
  }

  // Call it before Best. An item that has ended stays for as long as a better one hides it.
  void DropEnded(uint64_t address) {
    while (!stack_.empty() && stack_.back()->range.end <= address) stack_.pop_back();
    while (!heap_.empty() && heap_.front()->range.end <= address) {
      std::pop_heap(heap_.begin(), heap_.end(), Order());
      heap_.pop_back();
    }
  }

  const Item* Best() const {
    if (heap_.empty()) return stack_.empty() ? nullptr : stack_.back();
    return stack_.empty() || worse_(*stack_.back(), *heap_.front()) ? heap_.front() : stack_.back();
  }

 private:
  auto Order() const {
    return [this](const Item* a, const Item* b) { return worse_(*a, *b); };
  }

  Worse worse_;
  absl::InlinedVector<const Item*, 64> stack_;
  absl::InlinedVector<const Item*, 64> heap_;
};

}  // namespace overlay_internal

// Calls emit(range, item), in address order, for each stretch in which `item` is the best of those
// that cover it. Each item has a non-empty `range`, and `worse` is a strict total order on them.
// Reorders `items`, and is fastest if those with one start come worst first.
template <typename Item, typename Worse, typename Emit>
void Overlay(std::span<Item> items, Worse worse, Emit emit) {
  std::stable_sort(items.begin(), items.end(),
                   [](const Item& a, const Item& b) { return a.range.start < b.range.start; });
  overlay_internal::OpenItems<Item, Worse> open(worse);
  const Item* shown = nullptr;
  uint64_t shown_from = 0;
  for (auto next = items.begin(); next != items.end() || shown != nullptr;) {
    uint64_t address = shown == nullptr ? next->range.start : shown->range.end;
    if (next != items.end()) address = std::min(address, next->range.start);
    open.DropEnded(address);
    for (; next != items.end() && next->range.start == address; ++next) {
      if (next->range.end > address) open.Add(*next);
    }
    const Item* best = open.Best();
    if (best == shown) continue;
    if (shown != nullptr) emit(AddressRange{shown_from, address}, *shown);
    shown = best;
    shown_from = address;
  }
}

}  // namespace telesym
