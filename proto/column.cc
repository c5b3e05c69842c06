#include "proto/column.h"

#include <bit>
#include <cstring>
#include <string>

namespace telesym {
namespace {

static_assert(std::endian::native == std::endian::little);

template <typename Narrow, typename Wide>
void PackAs(std::span<const Wide> numbers, v1::Column& out) {
  out.set_width(sizeof(Narrow));
  out.mutable_data()->resize(numbers.size() * sizeof(Narrow));
  char* next = out.mutable_data()->data();
  for (const Wide number : numbers) {
    const auto narrow = static_cast<Narrow>(number);
    std::memcpy(next, &narrow, sizeof narrow);
    next += sizeof narrow;
  }
}

template <typename Wide>
void PackNarrowest(std::span<const Wide> numbers, v1::Column& out) {
  if (numbers.empty()) return out.Clear();
  Wide any = 0;
  for (const Wide number : numbers) any |= number;
  const auto bits = std::bit_width(any);
  if (bits <= 8) return PackAs<uint8_t>(numbers, out);
  if (bits <= 16) return PackAs<uint16_t>(numbers, out);
  if (bits <= 32) return PackAs<uint32_t>(numbers, out);
  PackAs<Wide>(numbers, out);
}

template <typename Narrow, typename Wide>
bool UnpackAs(const std::string& data, std::vector<Wide>& out) {
  out.resize(data.size() / sizeof(Narrow));
  const char* next = data.data();
  for (Wide& number : out) {
    Narrow narrow;
    std::memcpy(&narrow, next, sizeof narrow);
    number = narrow;
    next += sizeof narrow;
  }
  return data.size() % sizeof(Narrow) == 0;
}

template <typename Wide>
bool UnpackAnyWidth(const v1::Column& column, std::vector<Wide>& out) {
  if (column.width() == 1 || column.data().empty()) return UnpackAs<uint8_t>(column.data(), out);
  if (column.width() == 2) return UnpackAs<uint16_t>(column.data(), out);
  if (column.width() == 4) return UnpackAs<uint32_t>(column.data(), out);
  return column.width() == sizeof(Wide) && UnpackAs<Wide>(column.data(), out);
}

}  // namespace

void Pack(std::span<const uint32_t> numbers, v1::Column& out) { PackNarrowest(numbers, out); }
void Pack(std::span<const uint64_t> numbers, v1::Column& out) { PackNarrowest(numbers, out); }

bool Unpack(const v1::Column& column, std::vector<uint32_t>& out) {
  return UnpackAnyWidth(column, out);
}
bool Unpack(const v1::Column& column, std::vector<uint64_t>& out) {
  return UnpackAnyWidth(column, out);
}

}  // namespace telesym
