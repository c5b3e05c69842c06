// Writes answers as nested messages.
#pragma once

#include <span>

#include "server/rpc/module_lookup.h"

namespace telesym {

absl::Status WriteNested(std::span<const ModuleLookup> modules, const v1::SymbolizeOptions& options,
                         v1::SymbolizeResponse& out);

// Writes one address that `target` has resolved and looked up.
void WriteAddress(const Target& target, VirtualAddress address, Location location, bool with_names,
                  v1::SymbolizedAddress& out);

}  // namespace telesym
