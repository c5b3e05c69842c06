// What the addresses in a profile's mapping mean. Profilers bend the fields for special mappings.
#pragma once

#include <cstdint>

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

}  // namespace telesym::profile
