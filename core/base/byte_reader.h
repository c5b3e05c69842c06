// The one checked reader for untrusted bytes.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

#include "core/base/bytes.h"

namespace telesym {

static_assert(std::endian::native == std::endian::little, "telesym runs on little-endian hosts");

// A read past the end gives zero or empty, leaves the reader at the end and clears ok() for good.
// A parser may therefore read a whole record and check once.
class ByteReader {
 public:
  explicit ByteReader(Bytes bytes, std::endian order = std::endian::little)
      : begin_(bytes.data()),
        next_(bytes.data()),
        end_(bytes.data() + bytes.size()),
        swap_(order != std::endian::native) {}

  bool ok() const { return ok_; }
  bool AtEnd() const { return next_ == end_; }
  uint64_t offset() const { return next_ - begin_; }
  uint64_t remaining() const { return end_ - next_; }

  void Fail() {
    ok_ = false;
    next_ = end_;
  }

  void Seek(uint64_t offset) {
    if (!ok_ || offset > static_cast<uint64_t>(end_ - begin_)) return Fail();
    next_ = begin_ + offset;
  }

  void Skip(uint64_t count) {
    if (count > remaining()) [[unlikely]] {
      return Fail();
    }
    next_ += count;
  }

  uint8_t U8() { return Load<uint8_t>(); }
  uint16_t U16() { return swap_ ? __builtin_bswap16(Load<uint16_t>()) : Load<uint16_t>(); }
  uint32_t U32() { return swap_ ? __builtin_bswap32(Load<uint32_t>()) : Load<uint32_t>(); }
  uint64_t U64() { return swap_ ? __builtin_bswap64(Load<uint64_t>()) : Load<uint64_t>(); }

  // An unsigned integer of 1, 2, 3, 4 or 8 bytes. Any other size fails.
  uint64_t Unsigned(uint64_t size) {
    if (size == 4) return U32();
    if (size == 1) return U8();
    if (size == 8) return U64();
    if (size == 2) return U16();
    if (size == 3) {
      const uint64_t first = U8();
      return swap_ ? first << 16 | U16() : first | uint64_t{U16()} << 8;
    }
    Fail();
    return 0;
  }

  // LEB128 numbers. Bits past the 64th are dropped.
  uint64_t Uleb() {
    if (next_ != end_ && *next_ < 0x80) [[likely]] {
      return *next_++;
    }
    return Leb(/*is_signed=*/false);
  }
  int64_t Sleb() { return static_cast<int64_t>(Leb(/*is_signed=*/true)); }

  Bytes Take(uint64_t count) {
    const uint8_t* start = next_;
    Skip(count);
    return ok_ ? Bytes(start, count) : Bytes();
  }

  // A NUL-terminated string, without the NUL.
  absl::string_view CString() {
    const void* nul = AtEnd() ? nullptr : std::memchr(next_, 0, remaining());
    if (nul == nullptr) {
      Fail();
      return {};
    }
    const Bytes text(next_, static_cast<const uint8_t*>(nul));
    next_ += text.size() + 1;
    return AsText(text);
  }

 private:
  template <typename T>
  T Load() {
    T value = 0;
    if (remaining() < sizeof value) [[unlikely]] {
      Fail();
      return 0;
    }
    std::memcpy(&value, next_, sizeof value);
    next_ += sizeof value;
    return value;
  }

  uint64_t Leb(bool is_signed) {
    uint64_t value = 0;
    for (uint64_t shift = 0; next_ != end_;) {
      const uint8_t byte = *next_++;
      if (shift < 64) value |= uint64_t{byte & 0x7fU} << shift;
      shift += 7;
      if (byte >= 0x80) continue;
      if (is_signed && shift < 64 && (byte & 0x40) != 0) value |= ~uint64_t{0} << shift;
      return value;
    }
    Fail();
    return 0;
  }

  const uint8_t* begin_;
  const uint8_t* next_;
  const uint8_t* end_;
  bool swap_;
  bool ok_ = true;
};

// Longer names and paths are cut, which bounds the size of a frame.
inline constexpr size_t kMaxSymbolSize = 64 << 10;

// The NUL-terminated string at `offset` of a string table, or nothing if it runs off the end. It is
// cut at kMaxSymbolSize, since any number of records may name it.
inline std::optional<absl::string_view> StringAt(Bytes table, uint64_t offset) {
  if (offset >= table.size()) return std::nullopt;
  const absl::string_view most = AsText(table.subspan(offset)).substr(0, kMaxSymbolSize);
  const size_t end = most.find('\0');
  if (end == most.npos && most.size() < kMaxSymbolSize) return std::nullopt;
  return most.substr(0, end);
}

}  // namespace telesym
