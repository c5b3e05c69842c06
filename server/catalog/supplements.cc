#include "server/catalog/supplements.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "core/base/sha256.h"
#include "core/base/status_macros.h"
#include "core/convert/facts.h"

namespace telesym {
namespace {

// A .dwp may hold tens of thousands of units, and a pointer costs a durable write. Their IDs are
// hashes, so a program that has a fair share of the units has one of the smallest.
constexpr size_t kMaxPointers = 256;

// Successive releases share most units, so it takes the whole set to tell which package was made
// for a program.
std::optional<std::string> PackageKey(const google::protobuf::RepeatedPtrField<std::string>& keys) {
  std::set<absl::string_view> units;
  for (const std::string& key : keys) {
    if (IsUnitKey(key)) units.insert(key);
  }
  if (units.size() < 2) return std::nullopt;
  return "dwp:" +
         absl::BytesToHexString(Sha256::Of(AsBytes(absl::StrJoin(units, " "))).substr(0, 16));
}

bool Provides(const FileFacts& facts, const std::string& key) {
  if (absl::StartsWith(key, "dwp:")) return PackageKey(facts.provides()) == key;
  return std::ranges::find(facts.provides(), key) != facts.provides().end();
}

class Gatherer {
 public:
  Gatherer(const Catalog& catalog, const BuildRecord& build, UnitCache* cache)
      : fresh_(catalog), cache_(cache), contributed_(build.IsContributed()) {
    for (const FileRecord& file : build.files) {
      own_.insert(file.facts().provides().begin(), file.facts().provides().end());
      unread_.push_back(&file.facts());
    }
  }

  absl::Status FindCandidates() {
    for (; !unread_.empty(); unread_.pop_front()) {
      const FileFacts& facts = *unread_.front();
      bool packaged = false;
      if (const std::optional<std::string> package = PackageKey(facts.needs())) {
        ASSIGN_OR_RETURN(packaged, AddProviders(fresh_, *package));
      }
      std::vector<std::string> units;
      for (const std::string& key : facts.needs()) {
        if (!needs_.insert(key).second || own_.contains(key)) continue;
        if (!IsUnitKey(key)) {
          RETURN_IF_ERROR(AddProviders(fresh_, key).status());
        } else if (!packaged) {
          units.push_back(key);
        }
      }
      if (!units.empty()) RETURN_IF_ERROR(AddUnits(units));
    }
    return absl::OkStatus();
  }

  // Each key goes to the first candidate that has it, unless another has other contents for it.
  // Uploads come first, and a contribution cannot dispute one.
  void Choose(Inputs& inputs) const {
    struct Choice {
      const FileRecord* file;
      uint64_t digest;
      bool contributed;
    };
    std::map<absl::string_view, Choice> choices;
    for (const auto& [rank, file] : candidates_) {
      const bool contributed = rank.first;
      const FileFacts& facts = file->facts();
      for (int i = 0; i < facts.provides_size(); ++i) {
        if (!needs_.contains(facts.provides(i)) || own_.contains(facts.provides(i))) continue;
        const uint64_t digest = i < facts.provided_digests_size() ? facts.provided_digests(i) : 0;
        Choice& choice =
            choices.try_emplace(facts.provides(i), Choice{file, digest, contributed}).first->second;
        if (choice.digest != digest && choice.contributed == contributed) choice.file = nullptr;
      }
    }
    std::map<absl::string_view, FileRecord> chosen;
    for (const std::string& key : needs_) {
      inputs.needs.push_back(key);
      const auto choice = choices.find(key);
      if (choice != choices.end() && choice->second.file != nullptr) {
        const FileRecord& file = *choice->second.file;
        const auto [copy, added] = chosen.try_emplace(file.sha256(), file);
        if (added) copy->second.mutable_facts()->clear_provides();
        copy->second.mutable_facts()->add_provides(key);
      } else if (!own_.contains(key)) {
        inputs.missing.push_back(key);
        inputs.disputed += choice != choices.end() ? 1 : 0;
      }
    }
    for (auto& [sha256, file] : chosen) inputs.supplements.push_back(std::move(file));
  }

 private:
  // Whether a file is contributed, and its digest.
  using Rank = std::pair<bool, absl::string_view>;

  absl::Status AddUnits(const std::vector<std::string>& keys) {
    if (cache_ != nullptr && !cached_) {
      ASSIGN_OR_RETURN(cached_, cache_->Current());
    }
    Providers& providers = cached_ ? *cached_ : fresh_;
    RETURN_IF_ERROR(providers.Prefetch(keys));
    for (const std::string& key : keys) RETURN_IF_ERROR(AddProviders(providers, key).status());
    return absl::OkStatus();
  }

  // Returns whether there are any.
  absl::StatusOr<bool> AddProviders(Providers& providers, const std::string& key) {
    ASSIGN_OR_RETURN(const std::vector<const BuildRecord*> builds, providers.Of(key));
    bool found = false;
    for (const BuildRecord* build : builds) {
      // A contribution must not change what an uploaded build answers.
      if (build->IsContributed() && !contributed_) continue;
      for (const FileRecord& file : build->files) {
        if (!Provides(file.facts(), key)) continue;
        found = true;
        const Rank rank = {file.provenance().contributed(), file.sha256()};
        if (candidates_.try_emplace(rank, &file).second) unread_.push_back(&file.facts());
      }
    }
    return found;
  }

  Providers fresh_;
  UnitCache* const cache_;
  std::shared_ptr<Providers> cached_;
  const bool contributed_;
  absl::flat_hash_set<std::string> own_;
  std::set<std::string> needs_;
  std::deque<const FileFacts*> unread_;
  std::map<Rank, const FileRecord*> candidates_;
};

}  // namespace

std::vector<std::string> PointerKeys(const FileFacts& facts) {
  std::vector<std::string> keys(facts.provides().begin(), facts.provides().end());
  std::ranges::sort(keys);
  keys.resize(std::min(keys.size(), kMaxPointers));
  if (auto package = PackageKey(facts.provides())) keys.push_back(*std::move(package));
  return keys;
}

absl::StatusOr<Inputs> GatherInputs(const Catalog& catalog, BuildRecord build, UnitCache* units) {
  Inputs inputs = {std::move(build), {}, {}, {}};
  Gatherer gatherer(catalog, inputs.build, units);
  RETURN_IF_ERROR(gatherer.FindCandidates());
  gatherer.Choose(inputs);
  return inputs;
}

std::vector<std::string> DependenciesOf(const Inputs& inputs) {
  std::vector<std::string> names = inputs.missing;
  for (const FileRecord& file : inputs.supplements) names.push_back("sha256:" + file.sha256());
  if (const auto tie = MappingTiedTo(inputs.build.id)) names.push_back(tie->ToString());
  for (const FileRecord& file : inputs.build.files) {
    // A mapping's `mapping_id` is its own.
    if (!IsR8Mapping(file.facts())) names.push_back(file.facts().mapping_id());
    for (const Member& member : file.facts().members()) {
      names.push_back(member.facts().id());
      names.push_back(member.facts().mapping_id());
    }
  }
  std::erase(names, "");
  std::erase(names, inputs.build.id.ToString());
  return names;
}

}  // namespace telesym
