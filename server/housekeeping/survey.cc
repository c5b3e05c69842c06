#include "server/housekeeping/survey.h"

#include <algorithm>

#include "core/base/status_macros.h"
#include "server/catalog/generation.h"
#include "server/catalog/upkeep.h"

namespace telesym {
namespace {

using Visit = absl::FunctionRef<absl::StatusOr<bool>(const BuildRecord&)>;

// The names by which DependenciesOf can mean this build.
std::vector<size_t> NamesFor(const BuildRecord& build) {
  std::vector<size_t> names = {Fingerprint(build.id.ToString())};
  for (const ModuleId& alias : build.Aliases()) names.push_back(Fingerprint(alias.ToString()));
  for (const FileRecord& file : build.files) {
    for (const std::string& key : file.facts().provides()) names.push_back(Fingerprint(key));
  }
  return names;
}

class Surveyor {
 public:
  Surveyor(ObjectStore& store, const Keys& keys, const SurveyOptions& options, Visit visit)
      : store_(store), keys_(keys), catalog_(store, keys), options_(options), visit_(visit) {}

  absl::StatusOr<Survey> Run() && {
    if (options_.idle_before != absl::InfinitePast()) RETURN_IF_ERROR(ReadUses());
    RETURN_IF_ERROR(ForEachObject(store_, keys_.BuildsFolder(),
                                  [&](const ObjectInfo& entry) { return AddEntry(entry); }));
    RETURN_IF_ERROR(FinishLog());
    const auto needed = [&](size_t name) { return dependencies_.contains(name); };
    for (auto& [build, names] : idle_) {
      if (std::ranges::none_of(names, needed)) survey_.idle.push_back(std::move(build));
    }
    return std::move(survey_);
  }

 private:
  struct Entry {
    ModuleId id;
    uint64_t number;
    absl::Time written;
  };

  absl::Status ReadUses() {
    return ForEachObject(store_, keys_.Under("used/"), [&](const ObjectInfo& record) {
      if (record.key == UsesSinceKey(keys_)) uses_known_ = record.modified < options_.idle_before;
      const std::optional<ModuleId> id = Keys::BuildOf(record.key);
      if (id && record.modified >= options_.idle_before) used_.insert(Fingerprint(id->ToString()));
      return absl::OkStatus();
    });
  }

  absl::Status AddEntry(const ObjectInfo& object) {
    const std::optional<EntryName> name = keys_.ParseLogEntry(object.key);
    if (!name) {
      survey_.doubt.Update(absl::DataLossError(object.key + " is no entry of a build's log"));
      return absl::OkStatus();
    }
    survey_.has_logs = true;
    if (last_ && last_->id != name->id) RETURN_IF_ERROR(FinishLog());
    last_ = Entry{name->id, name->number, object.modified};
    return absl::OkStatus();
  }

  absl::Status FinishLog() {
    if (!last_) return absl::OkStatus();
    if (options_.cancelled()) return absl::CancelledError("the daemon is stopping");
    absl::StatusOr<BuildRecord> build = ReadLogEntry(store_, keys_, last_->id, last_->number);
    if (absl::IsDataLoss(build.status())) {
      survey_.doubt.Update(build.status());
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(build.status());
    if (options_.sync && last_->number > 1) {
      RETURN_IF_ERROR(store_.Sync(keys_.LogEntry(last_->id, last_->number)));
    }
    return build->files.empty() ? absl::OkStatus() : AddBuild(*std::move(build), *last_);
  }

  absl::Status AddBuild(BuildRecord record, const Entry& entry) {
    ASSIGN_OR_RETURN(const bool just_used, visit_(record));
    ASSIGN_OR_RETURN(const Inputs inputs, GatherInputs(catalog_, std::move(record)));
    const BuildRecord& build = inputs.build;
    Want(keys_.LogFolder(build.id));
    for (const std::string& key : IndexKeysOf(keys_, inputs, options_.converter_version)) Want(key);
    for (const FileRecord& file : build.files) {
      Want(keys_.Blob(file.blob()));
      for (const std::string& key : PointersOf(keys_, build.id, file)) Want(key);
    }
    if (options_.idle_before == absl::InfinitePast()) return absl::OkStatus();
    for (const std::string& name : DependenciesOf(inputs)) dependencies_.insert(Fingerprint(name));
    if (uses_known_ && !just_used && entry.written < options_.idle_before &&
        !used_.contains(Fingerprint(build.id.ToString()))) {
      idle_.emplace_back(Survey::Idle{build.id, entry.number}, NamesFor(build));
    }
    return absl::OkStatus();
  }

  void Want(absl::string_view key) { survey_.wanted.insert(Fingerprint(key)); }

  ObjectStore& store_;
  const Keys& keys_;
  const Catalog catalog_;
  const SurveyOptions& options_;
  const Visit visit_;

  Survey survey_;
  std::optional<Entry> last_;
  bool uses_known_ = false;
  absl::flat_hash_set<size_t> used_;
  absl::flat_hash_set<size_t> dependencies_;
  std::vector<std::pair<Survey::Idle, std::vector<size_t>>> idle_;
};

}  // namespace

absl::StatusOr<BuildRecord> ReadLogEntry(ObjectStore& store, const Keys& keys, const ModuleId& id,
                                         uint64_t number) {
  ASSIGN_OR_RETURN(const std::string bytes,
                   store.Read(keys.LogEntry(id, number), 0, ObjectStore::kAll));
  return Unseal(id, bytes);
}

std::string UsesSinceKey(const Keys& keys) { return keys.Under("used/since"); }

absl::Status BeginRecordingUses(ObjectStore& store, const Keys& keys) {
  absl::Status status = PutBytesIfAbsent(store, UsesSinceKey(keys), "");
  return absl::IsAlreadyExists(status) ? absl::OkStatus() : status;
}

absl::StatusOr<Survey> TakeSurvey(ObjectStore& store, const Keys& keys,
                                  const SurveyOptions& options, Visit visit) {
  return Surveyor(store, keys, options, visit).Run();
}

}  // namespace telesym
