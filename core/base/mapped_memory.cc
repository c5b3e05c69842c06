#include "core/base/mapped_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <map>
#include <mutex>
#include <new>

#include "core/base/status_macros.h"

namespace telesym {
namespace {

// Dropping the pages of any other memory would zero it, and readers are given only bytes.
class FileMappings {
 public:
  static FileMappings& All() {
    static auto* const all = new FileMappings;
    return *all;
  }

  void Add(Bytes mapping) {
    const std::scoped_lock lock(mutex_);
    start_by_end_[mapping.data() + mapping.size()] = mapping.data();
  }
  void Remove(Bytes mapping) {
    const std::scoped_lock lock(mutex_);
    start_by_end_.erase(mapping.data() + mapping.size());
  }
  bool Hold(Bytes part) {
    const std::scoped_lock lock(mutex_);
    const auto mapping = start_by_end_.lower_bound(part.data() + part.size());
    return mapping != start_by_end_.end() && !std::less()(part.data(), mapping->second);
  }

 private:
  std::mutex mutex_;
  std::map<const uint8_t*, const uint8_t*> start_by_end_;
};

void AdviseWholePages(const void* start, size_t size, int advice) {
  const uintptr_t mask = getpagesize() - 1;
  const uintptr_t first = (reinterpret_cast<uintptr_t>(start) + mask) & ~mask;
  const uintptr_t end = (reinterpret_cast<uintptr_t>(start) + size) & ~mask;
  if (first < end) madvise(reinterpret_cast<void*>(first), end - first, advice);
}

}  // namespace

absl::StatusOr<MappedMemory> MappedMemory::OfFile(const File& file) {
  ASSIGN_OR_RETURN(const uint64_t size, file.Size());
  if (size == 0) return MappedMemory();
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.fd(), 0);
  if (start == MAP_FAILED) return ErrnoError("cannot map a file");
  MappedMemory mapping(start, size);
  FileMappings::All().Add(mapping.bytes());
  return mapping;
}

MappedMemory MappedMemory::Allocate(size_t size) {
  if (size == 0) return {};
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  madvise(start, size, MADV_HUGEPAGE);
  return {start, size};
}

void MappedMemory::DropFilePages(Bytes part) {
  if (FileMappings::All().Hold(part)) AdviseWholePages(part.data(), part.size(), MADV_DONTNEED);
}

MappedMemory::~MappedMemory() {
  if (memory_.empty()) return;
  FileMappings::All().Remove(memory_);
  munmap(memory_.data(), memory_.size());
}

void MappedMemory::Grow(size_t size) {
  if (memory_.empty()) {
    *this = Allocate(size);
    return;
  }
  void* start = mremap(memory_.data(), memory_.size(), size, MREMAP_MAYMOVE);
  if (start == MAP_FAILED) throw std::bad_alloc();
  memory_ = {static_cast<uint8_t*>(start), size};
}

void MappedMemory::Discard(std::span<uint8_t> part) {
  AdviseWholePages(part.data(), part.size(), MADV_DONTNEED);
}

void PreferHugePages(const void* start, size_t size) {
  if (size >= kHugePageSize) AdviseWholePages(start, size, MADV_HUGEPAGE);
}

}  // namespace telesym
