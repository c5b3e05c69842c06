// Demangles C++ and Rust names, with a bound on the result.
#pragma once

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"

namespace telesym {

// The demangler's stack grows with its input, and 172 characters can expand to 143 MB.
inline constexpr size_t kMaxMangledSize = 16 << 10;
inline constexpr size_t kMaxDemangledSize = 64 << 10;

// False for a name that AppendDemangled is sure to refuse.
inline bool MayBeMangled(absl::string_view name) {
  return name.size() >= 2 && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

// Appends the readable form of `name` to `out`. Returns false, appending nothing, if the name is
// not mangled or passes a limit. A suffix from '@' on, as in "name@plt", is kept.
bool AppendDemangled(absl::string_view name, std::string& out);

}  // namespace telesym
