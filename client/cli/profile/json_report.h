// A profile's report as JSON, and as a page that draws its JSON as a flame graph.
#pragma once

#include "client/cli/profile/output.h"
#include "core/profile/call_tree.h"

namespace telesym::cli {

// One object on one line. docs/profiling.md describes it.
void WriteJson(const profile::Calls& calls, Output& out);

// No value in `tree` may be negative.
void WriteFlameGraph(const profile::Calls& calls, const profile::CallTree& tree,
                     absl::string_view title, Output& out);

}  // namespace telesym::cli
