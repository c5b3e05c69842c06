// Names a crash by where it happened, so that a collector can count duplicates.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace telesym::crash {

// A source frame, inlined or not, or a frame that was not resolved.
struct StackEntry {
  absl::string_view function;  // Empty if unknown.
  absl::string_view path;      // Of the module; empty for a line of a Java trace.
  uint64_t pc = 0;             // Within the module.
};

struct Fingerprint {
  std::string digest;
  std::vector<std::string> parts;
  // The top frame has no name, so its part is an address.
  bool provisional = false;
};

// `stack` is innermost first, and `exception` is a class or empty. Collectors store the digests,
// so a change to the rule regroups their crashes. docs/android.md states it. `overflowed` is the
// report's own word that the stack ran out.
Fingerprint FingerprintOf(absl::string_view exception, std::span<const StackEntry> stack,
                          bool overflowed = false);

}  // namespace telesym::crash
