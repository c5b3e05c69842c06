// A profile's report as text for people, and as folded stacks.
#pragma once

#include "client/cli/profile/output.h"
#include "core/profile/call_tree.h"

namespace telesym::cli {

struct TextOptions {
  bool flat = true;
  bool graph = true;
  bool tree = true;
  // Functions, arcs, threads and nodes with a smaller share of the total are left out.
  double min_percent = 0;
};

void WriteText(const profile::Calls& calls, const TextOptions& options, Output& out);

// One line for each stack: its frames, outermost first and joined by semicolons, then its value.
void WriteFolded(const profile::Calls& calls, const profile::CallTree& tree, Output& out);

}  // namespace telesym::cli
