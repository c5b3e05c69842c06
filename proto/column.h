// Packs numbers into the API's Column, and unpacks them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "telesym/v1/symbolizer.pb.h"

namespace telesym {

void Pack(std::span<const uint32_t> numbers, v1::Column& out);
void Pack(std::span<const uint64_t> numbers, v1::Column& out);

// False if the column's width does not fit its data, or the numbers' type.
[[nodiscard]] bool Unpack(const v1::Column& column, std::vector<uint32_t>& out);
[[nodiscard]] bool Unpack(const v1::Column& column, std::vector<uint64_t>& out);

}  // namespace telesym
