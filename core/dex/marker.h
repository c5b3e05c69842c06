// Finds the mapping that R8 wrote beside a DEX file.
#pragma once

#include <optional>
#include <span>

#include "core/base/module_id.h"
#include "core/dex/dex_file.h"

namespace telesym::dex {

// The `r8:` ID from the first of `files` that names one mapping and no other.
std::optional<ModuleId> FindMappingId(std::span<const DexFile> files);

}  // namespace telesym::dex
