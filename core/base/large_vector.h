// An array that may grow to many megabytes.
#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <type_traits>

#include "core/base/mapped_memory.h"

namespace telesym {

// Unlike std::vector, it grows without copying, and lies on huge pages once it is large. Growing
// may move the elements.
template <typename T>
class LargeVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  LargeVector() = default;
  LargeVector(LargeVector&& other) noexcept { *this = std::move(other); }
  LargeVector& operator=(LargeVector&& other) noexcept {
    std::swap(memory_, other.memory_);
    std::swap(size_, other.size_);
    return *this;
  }

  size_t size() const { return size_; }
  T* data() { return reinterpret_cast<T*>(memory_.writable().data()); }
  const T* data() const { return reinterpret_cast<const T*>(memory_.bytes().data()); }
  T& operator[](size_t i) { return data()[i]; }
  const T& operator[](size_t i) const { return data()[i]; }
  T& back() { return data()[size_ - 1]; }

  void push_back(const T& value) {
    MakeRoom(1);
    data()[size_++] = value;
  }
  void Append(std::span<const T> values) {
    MakeRoom(values.size());
    std::ranges::copy(values, data() + size_);
    size_ += values.size();
  }
  void pop_back() { --size_; }

 private:
  void MakeRoom(size_t count) {
    const size_t needed = (size_ + count) * sizeof(T);
    if (needed > memory_.bytes().size()) [[unlikely]] {
      memory_.Grow(std::bit_ceil(std::max<size_t>(needed, 64 << 10)));
    }
  }

  MappedMemory memory_;
  size_t size_ = 0;
};

}  // namespace telesym
