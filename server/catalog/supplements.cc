#include "server/catalog/supplements.h"

#include <set>

#include "absl/container/flat_hash_set.h"
#include "core/base/status_macros.h"

namespace telesym {

absl::StatusOr<Inputs> GatherInputs(const Catalog& catalog, BuildRecord build) {
  std::set<std::string> needs;
  // Smallest first, since those are the keys under which a large package is filed.
  std::set<std::string> to_find;
  absl::flat_hash_set<std::string> provided;
  const auto take = [&](const FileFacts& facts) {
    provided.insert(facts.provides().begin(), facts.provides().end());
    for (const std::string& key : facts.needs()) {
      if (needs.insert(key).second) to_find.insert(key);
    }
  };
  for (const FileRecord& file : build.files) take(file.facts());

  Inputs inputs = {std::move(build), {}, {}, {}};
  while (!to_find.empty()) {
    const std::string key = std::move(to_find.extract(to_find.begin()).value());
    if (provided.contains(key)) continue;
    ASSIGN_OR_RETURN(std::optional<FileRecord> file, catalog.FindProvider(key));
    if (!file) continue;
    take(file->facts());
    inputs.supplements.push_back(*std::move(file));
  }
  for (const std::string& key : needs) {
    inputs.needs.push_back(key);
    if (!provided.contains(key)) inputs.missing.push_back(key);
  }
  return inputs;
}

}  // namespace telesym
