// Reads the suffixes that compilers put on the symbols of a function's copies and parts.
#pragma once

#include <algorithm>
#include <array>

#include "absl/strings/string_view.h"

namespace telesym {

struct SplitSymbol {
  absl::string_view function;  // "f" for "f", "f.isra.0" and "f.constprop.0.cold".
  bool is_part = false;        // It is reached by a jump from within the function, not by a call.
};

// Only known suffixes count, since Go's names have dots of their own.
inline SplitSymbol SplitCloneSuffix(absl::string_view symbol) {
  static constexpr auto kParts = std::to_array<absl::string_view>({"cold", "eh", "__part"});
  static constexpr auto kNumbered = std::to_array<absl::string_view>(
      {"constprop", "isra", "part", "lto_priv", "llvm", "__uniq", "specialized", "clone"});
  SplitSymbol split = {symbol};
  bool numbered = false;
  for (size_t dot = symbol.rfind('.'); dot != 0 && dot != absl::string_view::npos;
       dot = split.function.rfind('.')) {
    const absl::string_view word = split.function.substr(dot + 1);
    const bool number = word.find_first_not_of("0123456789") == absl::string_view::npos;
    if (std::ranges::count(kParts, word) != 0) {
      split.is_part = true;
    } else if (!number && !(numbered && std::ranges::count(kNumbered, word) != 0)) {
      break;
    }
    numbered = number;
    split.function = split.function.substr(0, dot);
  }
  return split;
}

}  // namespace telesym
