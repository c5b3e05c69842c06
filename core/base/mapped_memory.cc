#include "core/base/mapped_memory.h"

#include <sys/mman.h>

#include <new>

#include "core/base/status_macros.h"

namespace telesym {

absl::StatusOr<MappedMemory> MappedMemory::OfFile(const File& file) {
  ASSIGN_OR_RETURN(const uint64_t size, file.Size());
  if (size == 0) return MappedMemory();
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.fd(), 0);
  if (start == MAP_FAILED) return ErrnoError("cannot map a file");
  return MappedMemory(start, size);
}

MappedMemory MappedMemory::Allocate(size_t size) {
  if (size == 0) return {};
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  madvise(start, size, MADV_HUGEPAGE);
  return {start, size};
}

MappedMemory::~MappedMemory() {
  if (!memory_.empty()) munmap(memory_.data(), memory_.size());
}

}  // namespace telesym
