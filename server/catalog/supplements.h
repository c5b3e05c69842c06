// Finds the files of other builds that a build's own files ask for.
#pragma once

#include <string>
#include <vector>

#include "server/catalog/catalog.h"
#include "server/catalog/providers.h"

namespace telesym {

// All that goes into a build's index.
struct Inputs {
  BuildRecord build;
  // Each provides only the keys that it was chosen for.
  std::vector<FileRecord> supplements;
  // Sorted keys: all that the files ask for, and those that nothing stored provides.
  std::vector<std::string> needs;
  std::vector<std::string> missing;
  // How many keys are missing because stored files have different contents for them.
  int disputed = 0;
};

// The keys under which a file is filed as a supplement.
std::vector<std::string> PointerKeys(const FileFacts& facts);

// Follows needs through supplements too. The result depends on what is stored, not on its order.
// With `units` it is cheap to repeat, but may name a blob that has gone.
absl::StatusOr<Inputs> GatherInputs(const Catalog& catalog, BuildRecord build,
                                    UnitCache* units = nullptr);

// What a build depends on in others: the IDs or aliases of its supplements, members and mappings,
// and the keys of the supplements that it lacks.
std::vector<std::string> DependenciesOf(const Inputs& inputs);

}  // namespace telesym
