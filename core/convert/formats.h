// The list of formats.
#pragma once

#include <memory>
#include <vector>

#include "core/convert/source.h"

namespace telesym {

// Recognises a file by its content. The first source is the file itself; any others are tables of
// another format that lie inside it. `bytes` must outlive them.
absl::StatusOr<std::vector<std::unique_ptr<Source>>> OpenSources(Bytes bytes);

}  // namespace telesym
