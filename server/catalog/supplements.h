// Finds the files of other builds that a build's own files ask for.
#pragma once

#include <string>
#include <vector>

#include "server/catalog/catalog.h"

namespace telesym {

// All that goes into a build's index.
struct Inputs {
  BuildRecord build;
  std::vector<FileRecord> supplements;
  // Sorted keys: all that the files ask for, and those that nothing stored provides.
  std::vector<std::string> needs;
  std::vector<std::string> missing;
};

// Follows needs through supplements too. The result depends on what is stored, not on its order.
absl::StatusOr<Inputs> GatherInputs(const Catalog& catalog, BuildRecord build);

}  // namespace telesym
