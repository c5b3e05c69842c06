// One of the kernel's ring buffers of perf records.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/base/bytes.h"
#include "core/base/file.h"

namespace telesym::profiler {

class Ring {
 public:
  // Maps `size` bytes, a power of two, of the event `owner`.
  static absl::StatusOr<Ring> Map(File owner, size_t size);

  int fd() const { return owner_.fd(); }

  // Offers each record to `take`, until it declines one, which stays. Returns whether the ring has
  // been so full since the last call that the kernel may have dropped a record.
  bool Read(absl::FunctionRef<bool(Bytes)> take);

 private:
  struct Unmap {
    size_t size;
    void operator()(perf_event_mmap_page* page) const;
  };
  using Pages = std::unique_ptr<perf_event_mmap_page, Unmap>;

  Ring(File owner, Pages pages) : owner_(std::move(owner)), pages_(std::move(pages)) {}

  File owner_;
  Pages pages_;
};

}  // namespace telesym::profiler
