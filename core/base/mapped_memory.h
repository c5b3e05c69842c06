// Memory from mmap, unmapped on destruction.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "absl/status/statusor.h"
#include "core/base/bytes.h"
#include "core/base/file.h"

namespace telesym {

// Moving the object leaves the bytes where they are.
class MappedMemory {
 public:
  // The whole of `file`, read-only. The file may be closed afterwards.
  static absl::StatusOr<MappedMemory> OfFile(const File& file);
  // Zeroed, writable memory, on huge pages where the system has them. Like `new`, it throws
  // std::bad_alloc.
  static MappedMemory Allocate(size_t size);

  MappedMemory() = default;
  MappedMemory(MappedMemory&& other) noexcept : memory_(std::exchange(other.memory_, {})) {}
  MappedMemory& operator=(MappedMemory&& other) noexcept {
    std::swap(memory_, other.memory_);
    return *this;
  }
  ~MappedMemory();

  Bytes bytes() const { return memory_; }
  // Only for memory from Allocate.
  std::span<uint8_t> writable() { return memory_; }

 private:
  MappedMemory(void* start, size_t size) : memory_(static_cast<uint8_t*>(start), size) {}

  std::span<uint8_t> memory_;
};

}  // namespace telesym
