#include "server/identify/identifier.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "core/base/status_macros.h"
#include "core/convert/conflict.h"
#include "core/identify/vote.h"

namespace telesym {
namespace {

using identify::Outcome;

// No file system has a longer one.
constexpr size_t kMaxNameSize = 1024;

// One module's candidates, on their way from its name to open indexes and code maps.
struct Field {
  struct Entry {
    ModuleId id;
    BuildCache::Ticket ticket = {};
    std::shared_ptr<const OpenBuild> build = {};
    std::shared_ptr<const OpenBuild> code_map = {};
  };

  // There can be no vote. The first reason stands.
  void Stop(Outcome outcome, std::string message) {
    if (!stopped) stopped = {outcome, std::move(message)};
  }

  const UnknownModule* module;
  std::vector<NameCache::Ticket> names = {};
  std::vector<Entry> entries = {};
  std::optional<std::pair<Outcome, std::string>> stopped = {};
};

std::string NameOf(absl::string_view path) { return ModuleName(path).substr(0, kMaxNameSize); }

bool MayBe(absl::string_view stored, std::optional<Architecture> wanted) {
  return !wanted || stored.empty() || stored == ArchitectureName(*wanted);
}

bool HasBinary(const OpenBuild& build) {
  return identify::CanMapCode(build.index.properties().architecture) &&
         std::ranges::any_of(build.code,
                             [](const FileFacts& f) { return f.code_segments_size() > 0; });
}

// Goes in rounds, and within a round every load starts before any is waited for.
class Opener {
 public:
  Opener(Library& library, const Call& call, absl::Duration max_wait)
      : library_(library),
        call_(call),
        end_(call.EndOfWait(max_wait)),
        end_for_cached_(call.EndOfWait(std::min(max_wait, Call::kMaxWaitForCheck))) {}

  void Open(std::span<Field> fields) {
    for (const auto round : {&Opener::AskForNames, &Opener::AskForBuilds, &Opener::AskForCodeMaps,
                             &Opener::TakeCodeMaps}) {
      for (Field& field : fields) {
        if (!field.stopped) (this->*round)(field);
      }
    }
  }

 private:
  void AskForNames(Field& field) {
    if (!field.module->candidates.empty()) return;
    for (const std::string& name : {NameOf(field.module->name), NameOf(field.module->soname)}) {
      if (!name.empty()) field.names.push_back(library_.FindByName(name));
    }
  }

  // An old list will not do for a slow store, as an old build does: it may lack the build that ran.
  std::optional<NameCache::Result> Await(const NameCache::Ticket& ticket) const {
    if (!ticket.load.valid()) return ticket.known;
    do {
      const absl::Duration wait =
          std::clamp(end_ - absl::Now(), absl::ZeroDuration(), kCancellationInterval);
      if (ticket.load.wait_for(absl::ToChronoNanoseconds(wait)) == std::future_status::ready) {
        return ticket.load.get();
      }
    } while (absl::Now() < end_ && !call_.cancelled());
    return std::nullopt;
  }

  void AskForBuilds(Field& field) {
    absl::flat_hash_set<std::string> seen;
    const auto add = [&](const ModuleId& id) {
      if (seen.insert(id.ToString()).second) field.entries.push_back({id});
    };
    std::ranges::for_each(field.module->candidates, add);
    bool complete = true;
    for (const NameCache::Ticket& ticket : field.names) {
      const std::optional<NameCache::Result> named = Await(ticket);
      if (!named) return field.Stop(Outcome::kPending, "its builds are being listed; ask again");
      if (!named->ok()) {
        return field.Stop(Outcome::kUnavailable, std::string(named->status().message()));
      }
      complete &= (**named)->complete;
      for (const NamedBuilds::Build& build : (**named)->builds) {
        if (MayBe(build.architecture, field.module->architecture)) add(build.id);
      }
    }
    if (!complete || field.entries.size() > kMaxCandidates) {
      return field.Stop(
          Outcome::kAmbiguous,
          absl::StrFormat("it has more candidates than the limit of %d; give its architecture, "
                          "list fewer candidates, or delete old builds",
                          kMaxCandidates));
    }
    for (Field::Entry& entry : field.entries) entry.ticket = library_.Open(entry.id);
  }

  // Nothing, and the field is stopped, unless the answer is one that will last.
  std::optional<BuildOrError> Await(Field& field, const Field::Entry& entry) const {
    std::optional<BuildOrError> build =
        call_.Await(entry.ticket, entry.ticket.build ? end_for_cached_ : end_);
    if (!build) {
      field.Stop(Outcome::kPending, "its candidates are being loaded; ask again");
    } else if (!build->ok() && !IsLasting(build->status())) {
      field.Stop(Outcome::kUnavailable, std::string(build->status().message()));
      return std::nullopt;
    }
    return build;
  }

  void AskForCodeMaps(Field& field) {
    absl::flat_hash_set<std::string> seen;
    for (Field::Entry& entry : field.entries) {
      const std::optional<BuildOrError> build = Await(field, entry);
      if (!build || absl::IsNotFound(build->status())) continue;
      if (!build->ok()) {
        field.Stop(Outcome::kAmbiguous,
                   absl::StrCat("the candidate ", entry.id.ToString(),
                                " cannot be judged, so none can win: ", build->status().message()));
        continue;
      }
      const OpenBuild& open = ***build;
      const Architecture architecture = open.index.properties().architecture;
      const bool wanted = architecture == Architecture::kOther ||
                          MayBe(ArchitectureName(architecture), field.module->architecture);
      if (!wanted || open.is_apk || !seen.insert(open.id).second) continue;
      entry.build = **build;
      if (HasBinary(open)) entry.ticket = library_.OpenCodeMap(*ModuleId::Parse(open.id));
    }
    std::erase_if(field.entries, [](const Field::Entry& entry) { return !entry.build; });
  }

  void TakeCodeMaps(Field& field) {
    for (Field::Entry& entry : field.entries) {
      if (!HasBinary(*entry.build)) continue;
      // A binary whose code cannot be mapped still has its symbols.
      const std::optional<BuildOrError> map = Await(field, entry);
      if (!map || !map->ok()) continue;
      entry.code_map = **map;
      const auto conflicts = [&](const FileFacts& facts) {
        return FindConflict(facts, entry.code_map->code[0]).has_value();
      };
      if (std::ranges::any_of(entry.build->code, conflicts)) {
        field.Stop(Outcome::kPending, "one of its candidates is being replaced; ask again");
      }
    }
    if (!field.entries.empty()) return;
    const std::optional<Architecture> architecture = field.module->architecture;
    field.Stop(
        Outcome::kNotFound,
        absl::StrCat(field.module->candidates.empty()
                         ? "no build of that file name or soname is stored"
                         : "none of the given candidates is stored",
                     architecture ? absl::StrCat(" for ", ArchitectureName(*architecture)) : "",
                     "; add it with `telesym upload`"));
  }

  Library& library_;
  const Call& call_;
  const absl::Time end_;
  const absl::Time end_for_cached_;
};

std::vector<identify::Candidate> CandidatesOf(const Field& field) {
  if (field.stopped) return {};
  std::vector<identify::Candidate> candidates;
  candidates.reserve(field.entries.size());
  for (const Field::Entry& entry : field.entries) {
    const Bytes map = entry.code_map ? entry.code_map->index.Attached(Attachment::kCode) : Bytes();
    candidates.push_back({entry.build->id, &entry.build->index, identify::CodeMap::Open(map)});
  }
  return candidates;
}

std::shared_ptr<const OpenBuild> BuildThatAnswers(const Field& field,
                                                  const identify::Verdict& verdict) {
  const bool any = std::ranges::any_of(verdict.answers, [](const auto& stack) {
    return std::ranges::any_of(stack, &std::optional<VirtualAddress>::has_value);
  });
  if (!any && verdict.outcome != Outcome::kOk) return nullptr;
  const auto id_of = [](const Field::Entry& entry) { return entry.build->id; };
  return std::ranges::find(field.entries, verdict.votes[0].id, id_of)->build;
}

}  // namespace

absl::StatusOr<std::vector<Identification>> IdentifyAmong(Library& library, const Call& call,
                                                          std::span<const UnknownModule> modules,
                                                          const identify::Evidence& evidence,
                                                          absl::Duration max_wait) {
  ASSIGN_OR_RETURN(const identify::Ballot ballot, identify::Ballot::Of(evidence));
  std::vector<Field> fields;
  for (const UnknownModule& module : modules) fields.push_back({&module});
  Opener(library, call, max_wait).Open(fields);
  if (call.cancelled()) return CallCancelled();

  std::vector<std::vector<identify::Candidate>> candidates;
  candidates.reserve(fields.size());
  for (const Field& field : fields) candidates.push_back(CandidatesOf(field));
  ASSIGN_OR_RETURN(std::vector<identify::Verdict> verdicts,
                   identify::Vote(candidates, ballot, call.cancelled));

  std::vector<Identification> results(fields.size());
  for (size_t i = 0; i < fields.size(); ++i) {
    if (const auto& stopped = fields[i].stopped) {
      results[i].verdict = identify::VerdictWithoutVote(stopped->first, stopped->second, evidence);
    } else {
      results[i].build = BuildThatAnswers(fields[i], verdicts[i]);
      results[i].verdict = std::move(verdicts[i]);
    }
  }
  return results;
}

absl::StatusOr<Identification> Identify(Library& library, const Call& call,
                                        const UnknownModule& module,
                                        const identify::Evidence& evidence,
                                        absl::Duration max_wait) {
  ASSIGN_OR_RETURN(std::vector<Identification> results,
                   IdentifyAmong(library, call, {&module, 1}, evidence, max_wait));
  return std::move(results[0]);
}

}  // namespace telesym
