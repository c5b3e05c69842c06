// What the addresses in a profile's mapping mean. Profilers bend the fields for special mappings.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/profile/pprof.pb.h"

namespace telesym::profile {

struct Placement {
  enum class Kind {
    kFile,    // `address - origin` is a file offset.
    kLinked,  // `address - origin` is a virtual address.
    kKernel,  // `origin` is the run-time address of `symbol`, or 0 if the kernel hid it.
  };

  Kind kind;
  uint64_t origin;
  absl::string_view symbol = {};
};

// The symbol may point into `filename`.
Placement PlacementOf(const pprof::Mapping& mapping, absl::string_view filename);

// The last part of a path; for a kernel, "[kernel.kallsyms]" without its symbol.
absl::string_view ModuleName(absl::string_view filename);

// False for "[vdso]", "//anon" and the like.
bool NamesFile(absl::string_view filename);

// True for an empty ID, and for the zeros that some profilers write in its place.
inline bool IsAbsentId(absl::string_view id) {
  return id.find_first_not_of('0') == absl::string_view::npos;
}

// For each location of a checked profile, the position of one that it calls in some sample, or:
inline constexpr int kCallsNothing = -2;  // It is only ever an instruction that was running.
inline constexpr int kCallsUnknown = -1;  // It calls the profiler, which left itself out.
std::vector<int> FindCallees(const pprof::Profile& profile);

}  // namespace telesym::profile
