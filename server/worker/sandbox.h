// Takes from a process all that a conversion does not need, so that a file which takes over a
// parser gains nothing but the power to give wrong output.
#pragma once

#include <cstdint>

#include "absl/status/status.h"

namespace telesym {

struct Sandbox {
  // In bytes: the most that it may allocate, and the largest size of its output. A build with ASan
  // or TSan may allocate any amount.
  uint64_t memory_limit;
  // The size of the files that are already mapped, which do not count.
  uint64_t mapped_size = 0;
  // How many threads to leave address space for.
  int threads = 1;
  // The one descriptor, beside standard output and error, that it may use; -1 for none.
  int output = -1;
  // Without the filter there are only the limits.
  bool seccomp = true;
};

// Confines the process for good. It must have one thread, and may start more afterwards. A system
// call that is not allowed fails with EPERM, which libraries that look for optional files expect.
// After an error, which is UNAVAILABLE, the process must not read its inputs.
absl::Status Enter(const Sandbox& sandbox);

// Whether this machine lets a process load the filter. It leaves the caller as it was.
absl::Status CheckSeccomp();

// The part of Enter that processes can inherit from one which has done it.
void PrepareForSandbox();

}  // namespace telesym
