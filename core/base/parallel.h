// Spreads work over threads that last as long as the call.
//
// `threads` counts the caller's, so 1 starts none; if the system refuses one, the rest do its work.
// An exception from any thread stops new work, and reaches the caller once all have ended.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"

namespace telesym {

// Calls task(0) to task(count - 1), which start in that order.
void ParallelFor(int threads, size_t count, absl::FunctionRef<void(size_t)> task);

namespace parallel_internal {

size_t SlotCount(int threads);
void RunPipeline(int threads, absl::FunctionRef<bool(size_t slot)> next,
                 absl::FunctionRef<void(size_t slot)> prepare,
                 absl::FunctionRef<void(size_t slot)> finish);

}  // namespace parallel_internal

// Takes items from `next` until it has none, and passes each to `prepare` and then to `finish`.
// Calls of `next` come one at a time. So do those of `finish`, in the same order, which makes the
// result the same for any number of threads. Only a few items a thread exist at once.
template <typename Item>
void RunPipeline(int threads, absl::FunctionRef<std::optional<Item>()> next,
                 absl::FunctionRef<void(Item&)> prepare, absl::FunctionRef<void(Item&)> finish) {
  std::vector<std::optional<Item>> slots(parallel_internal::SlotCount(threads));
  parallel_internal::RunPipeline(
      threads, [&](size_t slot) { return (slots[slot] = next()).has_value(); },
      [&](size_t slot) { prepare(*slots[slot]); },
      [&](size_t slot) {
        finish(*slots[slot]);
        slots[slot].reset();
      });
}

}  // namespace telesym
