// Memory from mmap, unmapped on destruction.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "core/base/bytes.h"
#include "core/base/file.h"

namespace telesym {

inline constexpr size_t kHugePageSize = 2 << 20;

// Moving the object leaves the bytes where they are.
class MappedMemory {
 public:
  // The whole of `file`, read-only. The file may be closed afterwards.
  static absl::StatusOr<MappedMemory> OfFile(const File& file);
  // Zeroed, writable memory, on huge pages where the system has them. Like `new`, it throws
  // std::bad_alloc.
  static MappedMemory Allocate(size_t size);

  // Takes the pages within `part` out of the resident set, if OfFile mapped them. They can still be
  // read. Any other memory is left alone.
  static void DropFilePages(Bytes part);

  MappedMemory() = default;
  MappedMemory(MappedMemory&& other) noexcept : memory_(std::exchange(other.memory_, {})) {}
  MappedMemory& operator=(MappedMemory&& other) noexcept {
    std::swap(memory_, other.memory_);
    return *this;
  }
  ~MappedMemory();

  Bytes bytes() const { return memory_; }

  // These are only for memory from Allocate, or none.
  std::span<uint8_t> writable() { return memory_; }
  // Keeps the contents, though perhaps at another address. Throws std::bad_alloc.
  void Grow(size_t size);
  // Gives the pages within `part` back to the system. Their contents are lost.
  static void Discard(std::span<uint8_t> part);

 private:
  MappedMemory(void* start, size_t size) : memory_(static_cast<uint8_t*>(start), size) {}

  std::span<uint8_t> memory_;
};

// For giving memory back as a pass goes on, without splitting huge pages: the part of `passed` from
// `taken` to its last boundary between them, if any. Moves `taken` there.
template <typename Byte>
std::span<Byte> TakeHugePages(std::span<Byte> passed, uint64_t& taken) {
  const uint64_t tail = reinterpret_cast<uintptr_t>(passed.data() + passed.size()) % kHugePageSize;
  if (passed.size() <= taken + tail) return {};
  const uint64_t start = std::exchange(taken, passed.size() - tail);
  return passed.subspan(start, taken - start);
}

// Asks for huge pages for memory that is about to be filled, which saves most of its page faults.
void PreferHugePages(const void* start, size_t size);

}  // namespace telesym
