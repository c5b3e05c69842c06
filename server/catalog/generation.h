// The name of the index that a converter makes from a set of files.
#pragma once

#include <string>

#include "server/catalog/supplements.h"

namespace telesym {

// The build with its supplements among its files.
BuildRecord AllFiles(const Inputs& inputs);

// The order of the files makes no difference.
std::string GenerationOf(const BuildRecord& build, int converter_version);

// The keys that the build's index and code map may have.
std::vector<std::string> IndexKeysOf(const Keys& keys, const Inputs& inputs, int converter_version);

}  // namespace telesym
