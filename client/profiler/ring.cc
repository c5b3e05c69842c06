#include "client/profiler/ring.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <vector>

#include "core/base/byte_reader.h"
#include "core/perf/records.h"

namespace telesym::profiler {

absl::StatusOr<Ring> Ring::Map(File owner, size_t size) {
  const size_t page = getpagesize();
  const size_t total = page + std::max(size, page);
  void* start = mmap(nullptr, total, PROT_READ | PROT_WRITE, MAP_SHARED, owner.fd(), 0);
  if (start != MAP_FAILED) {
    return Ring(std::move(owner), Pages(static_cast<perf_event_mmap_page*>(start), {total}));
  }
  if (errno != EPERM) return ErrnoError("cannot map a buffer for samples");
  return absl::PermissionDeniedError(
      "this user may lock no more memory for samples; stop another profiler, or raise "
      "kernel.perf_event_mlock_kb or `ulimit -l`");
}

void Ring::Unmap::operator()(perf_event_mmap_page* page) const { munmap(page, size); }

bool Ring::Read(absl::FunctionRef<bool(Bytes)> take) {
  constexpr uint64_t kLargestRecord = PATH_MAX + 256;
  const Bytes data(reinterpret_cast<const uint8_t*>(pages_.get()) + pages_->data_offset,
                   pages_->data_size);
  const std::atomic_ref head(pages_->data_head);
  const uint64_t first = pages_->data_tail;
  const uint64_t last = head.load(std::memory_order_acquire);
  std::vector<uint8_t> joined;
  uint64_t tail = first;
  while (tail < last) {
    // Records are aligned, so a header never wraps around.
    const Bytes rest = data.subspan(tail % data.size());
    ByteReader header(rest);
    header.Skip(perf::kRecordHeaderSize - 2);
    const size_t size = header.U16();
    if (size > rest.size()) {
      joined.assign(rest.begin(), rest.end());
      joined.insert(joined.end(), data.begin(), data.begin() + (size - rest.size()));
    }
    if (!take(size > rest.size() ? joined : rest.first(size))) break;
    tail += size;
  }
  std::atomic_ref(pages_->data_tail).store(tail);
  return head.load() - first + kLargestRecord > data.size();
}

}  // namespace telesym::profiler
