// Keeps a pass over a large mapped file from leaving all of it resident.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace telesym::archive {

// Reading one byte maps up to 2 MiB around it, so even a pass over headers alone needs this.
class PageReleaser {
 public:
  // Says that the pass has come to `position`. It may go back, to start again.
  void Reach(const uint8_t* position) {
    const uintptr_t page =
        reinterpret_cast<uintptr_t>(position) & -static_cast<uintptr_t>(getpagesize());
    if (start_ == 0 || page < start_) start_ = page;
    if (page - start_ < kWindow) return;
    // Unlike MADV_DONTNEED, this keeps the contents of memory that no file backs.
    madvise(reinterpret_cast<void*>(start_), page - start_, MADV_PAGEOUT);
    start_ = page;
  }

 private:
  static constexpr uintptr_t kWindow = 32 << 20;

  uintptr_t start_ = 0;
};

}  // namespace telesym::archive
