#include "server/catalog/names.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/strip.h"
#include "core/base/status_macros.h"
#include "core/convert/facts.h"

namespace telesym {
namespace {

bool HasName(const BuildRecord& build, const std::string& name) {
  return std::ranges::any_of(build.files, [&](const FileRecord& file) {
    return std::ranges::count(NamesOf(file), name) != 0;
  });
}

// 2 for a build with lines, 1 for one with only a symbol table, and 0 for one with less.
int RichnessOf(const BuildRecord& build) {
  int richness = 0;
  for (const FileRecord& file : build.files) {
    const FileFacts& facts = file.facts();
    if (facts.format() != "elf" || Holds(facts, "dwarf")) return 2;
    if (Holds(facts, "symtab")) richness = 1;
  }
  return richness;
}

// Two files that both have lines may differ in those alone, so neither stands for the other.
void DropCopies(std::vector<BuildRecord>& builds) {
  absl::flat_hash_set<std::string> linked_to;
  absl::flat_hash_set<std::string> provided;
  absl::flat_hash_set<std::pair<std::string, int>> codes;
  for (const BuildRecord& build : builds) {
    if (build.id.kind() != ModuleId::Kind::kSha256) continue;
    for (const FileRecord& file : build.files) {
      linked_to.insert(file.facts().needs().begin(), file.facts().needs().end());
      provided.insert(file.facts().provides().begin(), file.facts().provides().end());
      codes.emplace(file.facts().code_sha256(), RichnessOf(build));
    }
  }
  std::erase_if(builds, [&](const BuildRecord& build) {
    if (build.id.kind() != ModuleId::Kind::kSha256) return false;
    const int richness = RichnessOf(build);
    return std::ranges::any_of(build.files, [&](const FileRecord& file) {
      const FileFacts& facts = file.facts();
      const auto among = [](const auto& set) {
        return [&set](const std::string& key) { return set.contains(key); };
      };
      // The binary that links to a debug file answers with it.
      if (std::ranges::any_of(facts.provides(), among(linked_to))) return true;
      if (facts.code_sha256().empty() || std::ranges::any_of(facts.needs(), among(provided))) {
        return false;
      }
      return codes.contains({facts.code_sha256(), richness + 1}) ||
             codes.contains({facts.code_sha256(), richness + 2});
    });
  });
}

}  // namespace

std::string ModuleName(absl::string_view path) {
  absl::ConsumeSuffix(&path, " (deleted)");
  absl::string_view name = path.substr(path.find_last_of("/\\!") + 1);
  for (const absl::string_view suffix : {".debug", ".dbg", ".sym", ".gsym"}) {
    if (absl::ConsumeSuffix(&name, suffix)) break;
    if (absl::ConsumeSuffix(&name, absl::StrCat(suffix, ".so"))) return absl::StrCat(name, ".so");
  }
  return std::string(name);
}

std::vector<std::string> NamesOf(const FileRecord& file) {
  const FileFacts& facts = file.facts();
  const std::string& format = facts.format();
  if (facts.supplement() || (format != "elf" && format != "gsym" && format != "breakpad"))
    return {};
  std::vector<std::string> names = {ModuleName(file.name()), ModuleName(facts.soname())};
  if (names[0] == names[1]) names.pop_back();
  std::erase(names, "");
  return names;
}

absl::StatusOr<NamedBuilds> FindNamed(const Catalog& catalog, const std::string& name) {
  ASSIGN_OR_RETURN(const std::vector<ModuleId> targets, catalog.PossiblyNamed(name));
  std::vector<BuildRecord> records;
  std::vector<BuildRecord> contributed;
  for (const ModuleId& target : targets) {
    absl::StatusOr<BuildRecord> build = catalog.Read(target);
    if (absl::IsDataLoss(build.status())) {
      // It may be the very build that is looked for.
      records.push_back({target, {}});
    } else {
      RETURN_IF_ERROR(build.status());
      std::vector<BuildRecord>& rank = build->IsContributed() ? contributed : records;
      if (HasName(*build, name) && rank.size() <= NamedBuilds::kMax)
        rank.push_back(*std::move(build));
    }
    if (records.size() > NamedBuilds::kMax) break;
  }
  // A contributed copy of an upload would tie with it, or pass for its richer form.
  if (records.empty()) records = std::move(contributed);
  if (records.size() > NamedBuilds::kMax) return NamedBuilds{{}, /*complete=*/false};
  DropCopies(records);
  NamedBuilds named;
  for (const BuildRecord& build : records) {
    std::string architecture;
    for (const FileRecord& file : build.files) {
      if (architecture.empty()) architecture = file.facts().architecture();
    }
    named.builds.push_back({build.id, std::move(architecture)});
  }
  return named;
}

}  // namespace telesym
