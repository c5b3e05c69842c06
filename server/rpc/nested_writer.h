// Writes answers as nested messages.
#pragma once

#include <span>

#include "server/rpc/module_lookup.h"

namespace telesym {

absl::Status WriteNested(std::span<const ModuleLookup> modules, const v1::SymbolizeOptions& options,
                         v1::SymbolizeResponse& out);

}  // namespace telesym
