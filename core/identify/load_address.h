// Finds where a candidate may have been loaded, given absolute addresses and no mapping.
#pragma once

#include <cstdint>
#include <vector>

#include "core/identify/judgement.h"

namespace telesym::identify {

// The smallest page of any of the architectures. Larger ones are multiples of it.
inline constexpr uint64_t kPageSize = 4096;

struct Placements {
  // The few that explain most, best first. Each is what loading added to the linked addresses.
  std::vector<uint64_t> biases;
  // How many were tried, each of which was a chance to fit by luck.
  uint64_t tried = 0;
};

Placements FindPlacements(const CodeMap& code, const Terms& terms);

}  // namespace telesym::identify
