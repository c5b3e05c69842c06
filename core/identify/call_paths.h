// Whether a call can be the one that led to the next inner frame.
#pragma once

#include <cstdint>

#include "core/identify/candidate.h"

namespace telesym::identify {

// Worst first.
enum class CallPath : uint8_t {
  kNone,
  kUnknown,  // It passes through a pointer, another module or code with no symbol.
  kByJumps,  // By tail calls, or to another part of the function.
  kDirect,
};

// For the call whose last byte is at `call`, in a candidate that has code. If `callee` is a leaf,
// one frame between the two may be missing, as it is when the leaf has set up no frame.
CallPath FindCallPath(const Candidate& candidate, uint64_t call, uint64_t callee, bool is_leaf);

}  // namespace telesym::identify
