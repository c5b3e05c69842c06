// Says how many of a profile's locations have frames, and for each module why others do not.
#pragma once

#include <string>
#include <vector>

#include "telesym/v1/profile.pb.h"

namespace telesym::cli {

// A line of counts, then indented ones. The modules with the most unresolved locations are named.
std::vector<std::string> Summary(const v1::SymbolizeProfileResponse& response, size_t max_modules);

}  // namespace telesym::cli
