// Whether a candidate has the functions that a device printed, where it printed them.
#pragma once

#include <cstdint>
#include <span>

#include "absl/strings/string_view.h"
#include "core/identify/candidate.h"

namespace telesym::identify {

struct PrintedSymbol {
  enum class Agreement : uint8_t { kUnknown, kAgrees, kDisagrees };

  absl::string_view name;
  // Virtual addresses: the frame's, and the function's if the offset counts from the address as
  // printed or from the return address. Unwinders differ in that.
  uint64_t address;
  uint64_t start;
  uint64_t other_start;
  Agreement agreement = Agreement::kUnknown;
};

// Sets each `agreement`. Looking for a function's other names takes a pass over the whole index, so
// `with_aliases` should be false for a candidate that is already refuted.
void CheckSymbols(const Candidate& candidate, std::span<PrintedSymbol> symbols, bool with_aliases);

}  // namespace telesym::identify
