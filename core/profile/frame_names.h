// Names the frames of a profile's locations.
#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/profile/call_tree.h"

namespace telesym::profile {

struct NamedLocations {
  std::vector<FrameName> functions;
  std::vector<bool> dropped;     // For each function: the profile asks that stacks end before it.
  std::vector<uint32_t> frames;  // Functions, outermost first for each location.
  std::vector<size_t> starts;    // Where each location's frames start, then where the last's end.

  // At least one.
  std::span<const uint32_t> FramesOf(int location) const {
    return std::span(frames).subspan(starts[location], starts[location + 1] - starts[location]);
  }
};

// `profile` is checked.
absl::StatusOr<NamedLocations> NameLocations(const pprof::Profile& profile);

}  // namespace telesym::profile
