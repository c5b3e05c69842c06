// Frames for the mappings that have a file name and no build ID.
#pragma once

#include <span>

#include "server/profile/mapping_lookup.h"

namespace telesym::profile {

// Has the samples vote on each such mapping's build, writes the frames that the vote vouches for,
// and puts its outcome in the reply. It is the last use of `writer`.
absl::Status InferFrames(Library& library, const Call& call, absl::Time end_of_wait,
                         std::span<const MappingLookup> lookups, pprof::Profile& profile,
                         FrameWriter& writer, v1::SymbolizeProfileResponse& response);

}  // namespace telesym::profile
