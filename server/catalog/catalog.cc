#include "server/catalog/catalog.h"

#include <algorithm>

#include "absl/random/random.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "server/catalog/providers.h"
#include "server/catalog/supplements.h"
#include "server/catalog/upkeep.h"
#include "server/store/parallel.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

constexpr size_t kMaxBuildsNamed = 10;

bool ProvidesUnits(const BuildRecord& build) {
  return std::ranges::any_of(build.files, [](const FileRecord& file) {
    return std::ranges::any_of(file.facts().provides(), IsUnitKey);
  });
}

absl::Status BlobNeeded() { return absl::AbortedError("the store does not hold its bytes safely"); }

}  // namespace

// A pointer is only a hint: it is written before its manifest, and outlives it.
absl::StatusOr<std::vector<ModuleId>> Catalog::ReadPointers(const std::string& folder) const {
  ASSIGN_OR_RETURN(const std::vector<ObjectInfo> pointers,
                   store_.List(folder, "", ObjectStore::kAll));
  std::vector<ModuleId> targets;
  for (const ObjectInfo& pointer : pointers) {
    if (auto target = Keys::BuildOfPointer(pointer.key)) targets.push_back(*std::move(target));
  }
  return targets;
}

absl::StatusOr<uint64_t> Catalog::LogLength(const ModuleId& id) const {
  ASSIGN_OR_RETURN(const std::vector<ObjectInfo> entries,
                   store_.List(keys_.LogFolder(id), "", ObjectStore::kAll));
  uint64_t length = 0;
  for (const ObjectInfo& entry : entries) {
    if (const auto name = keys_.ParseLogEntry(entry.key)) length = std::max(length, name->number);
  }
  return length;
}

absl::StatusOr<BuildRecord> Catalog::ReadEntry(const ModuleId& id, uint64_t number) const {
  if (number == 0) return BuildRecord{id, {}};
  const absl::StatusOr<std::string> bytes =
      store_.Read(keys_.LogEntry(id, number), 0, ObjectStore::kAll);
  // The entry was just listed, so its absence is a fault too.
  if (!bytes.ok()) return absl::UnavailableError(bytes.status().message());
  return Unseal(id, *bytes);
}

absl::StatusOr<BuildRecord> Catalog::Read(const ModuleId& id) const {
  ASSIGN_OR_RETURN(const uint64_t length, LogLength(id));
  return ReadEntry(id, length);
}

absl::StatusOr<BuildRecord> Catalog::Find(const ModuleId& id) const {
  ASSIGN_OR_RETURN(BuildRecord own, Read(id));
  if (!own.files.empty() && !own.IsContributed()) return own;

  ASSIGN_OR_RETURN(const std::vector<ModuleId> targets, ReadPointers(keys_.AliasFolder(id)));
  std::vector<BuildRecord> builds;
  std::vector<BuildRecord> contributed;
  for (const ModuleId& target : targets) {
    if (builds.size() == kMaxBuildsNamed) break;
    ASSIGN_OR_RETURN(BuildRecord build, Read(target));
    std::vector<BuildRecord>& rank = build.IsContributed() ? contributed : builds;
    if (std::ranges::count(build.Aliases(), id) != 0 && rank.size() < kMaxBuildsNamed)
      rank.push_back(std::move(build));
  }
  if (builds.empty() && own.IsContributed()) return own;
  if (builds.empty()) builds = std::move(contributed);
  if (builds.size() == 1) return std::move(builds[0]);
  if (builds.empty()) {
    return absl::NotFoundError(
        absl::StrCat("nothing is stored under ", id.ToString(),
                     "; check the whole ID, or add the build with `telesym upload`"));
  }
  const auto name = [](std::string* out, const BuildRecord& b) { *out += b.id.ToString(); };
  return absl::FailedPreconditionError(
      absl::StrCat(id.ToString(), " is an alias of several builds; ask for one of ",
                   absl::StrJoin(builds, ", ", name)));
}

absl::StatusOr<ModuleId> Catalog::OwnId(const ModuleId& id) const {
  if (absl::IsDataLoss(Read(id).status())) return id;
  ASSIGN_OR_RETURN(const BuildRecord build, Find(id));
  return build.id;
}

absl::StatusOr<Catalog::Logs> Catalog::ListLogs(const std::optional<ModuleId>& after,
                                                size_t limit) const {
  Logs logs;
  for (std::string last = after ? keys_.EndOfLog(*after) : "";;) {
    // Most logs are short. One is known to have ended only when the next begins.
    const size_t wanted = std::max(2 * (limit - logs.ends.size() + 1), BuildRecord::kMaxFiles);
    ASSIGN_OR_RETURN(const std::vector<ObjectInfo> entries,
                     store_.List(keys_.BuildsFolder(), last, wanted));
    for (const ObjectInfo& entry : entries) {
      const std::optional<EntryName> name = keys_.ParseLogEntry(entry.key);
      if (!name) {
        logs.strays.push_back(entry.key);
      } else if (!logs.ends.empty() && logs.ends.back().id == name->id) {
        logs.ends.back() = *name;
      } else if (logs.ends.size() < limit) {
        logs.ends.push_back(*name);
      } else {
        logs.more = true;
        return logs;
      }
    }
    if (entries.size() < wanted) return logs;
    last = entries.back().key;
  }
}

absl::StatusOr<std::vector<BuildRecord>> Catalog::List(const std::optional<ModuleId>& after,
                                                       size_t limit) const {
  // So that a run of deleted builds is not passed one at a time.
  constexpr size_t kMinStep = 16;
  std::vector<BuildRecord> builds;
  for (std::optional<ModuleId> last = after; builds.size() < limit;) {
    ASSIGN_OR_RETURN(const Logs logs, ListLogs(last, std::max(limit - builds.size(), kMinStep)));
    std::vector<absl::StatusOr<BuildRecord>> read(logs.ends.size());
    RETURN_IF_ERROR(InParallel(read.size(), [&](size_t i) {
      read[i] = ReadEntry(logs.ends[i].id, logs.ends[i].number);
      return absl::IsDataLoss(read[i].status()) ? absl::OkStatus() : read[i].status();
    }));
    for (size_t i = 0; i < read.size() && builds.size() < limit; ++i) {
      if (!read[i].ok()) {
        builds.push_back({logs.ends[i].id, {}});
      } else if (!read[i]->files.empty()) {
        builds.push_back(*std::move(read[i]));
      }
    }
    if (!logs.more) break;
    last = logs.ends.back().id;
  }
  return builds;
}

absl::StatusOr<std::string> Catalog::UnitStamp() const {
  absl::StatusOr<std::string> stamp = store_.Read(keys_.UnitStamp(), 0, 100);
  if (absl::IsNotFound(stamp.status())) return "";
  return stamp;
}

absl::Status Catalog::PutBlob(const File& contents, FileRecord& file) const {
  file.set_blob(absl::StrFormat("%s-%016x%s", file.sha256(),
                                absl::Uniform<uint64_t>(absl::BitGen()),
                                file.provenance().contributed() ? kContributedSuffix : ""));
  return store_.Put(keys_.Blob(file.blob()), contents);
}

absl::StatusOr<File> Catalog::FetchBlob(const FileRecord& file) const {
  ASSIGN_OR_RETURN(File blob, FetchNewBlob(file));
  FileRecord found;
  RETURN_IF_ERROR(SetDigest(blob, found));
  if (found.sha256() == file.sha256()) return blob;
  absl::Status damaged = DamagedBlob(file);
  spdlog::error("{}: {}", keys_.Blob(file.blob()), Printable(damaged.message()));
  return damaged;
}

absl::StatusOr<File> Catalog::FetchNewBlob(const FileRecord& file) const {
  absl::StatusOr<File> blob = store_.Fetch(keys_.Blob(file.blob()));
  if (!absl::IsNotFound(blob.status())) return blob;
  ASSIGN_OR_RETURN(const ModuleId id, ModuleId::Parse(file.facts().id()));
  ASSIGN_OR_RETURN(const BuildRecord now, Read(id));
  if (std::ranges::count(now.Blobs(), file.blob()) == 0) {
    return absl::UnavailableError("the build changed while it was read; ask again");
  }
  return LostBlob(file);
}

// A bad sector looks like any other fault of the store, and putting the same bytes does no harm.
bool Catalog::HasSoundBlob(const FileRecord& file, BlobCheck check) const {
  return CheckBlob(store_, keys_, file, check).ok();
}

void Catalog::DropBlob(const FileRecord& file) const {
  const absl::Status status = store_.Delete(keys_.Blob(file.blob()));
  if (!status.ok()) spdlog::warn("an unused blob stays: {}", status.ToString());
}

// The build less any record of `file` whose blob is marked, lost or damaged, so that `file` can
// mend it.
absl::StatusOr<BuildRecord> Catalog::WithoutUnsafeCopy(BuildRecord build, const FileRecord& file,
                                                       BlobCheck check) const {
  const auto copy = std::ranges::find(build.files, file.sha256(), &FileRecord::sha256);
  if (copy == build.files.end() || build.IsContributed() != file.provenance().contributed()) {
    return build;
  }
  // IsBlobSafe would take a blob that cannot be read for a fault of the store.
  if (HasSoundBlob(*copy, check)) {
    ASSIGN_OR_RETURN(const bool safe, IsBlobSafe(store_, keys_, *copy));
    if (safe) return build;
  }
  build.files.erase(copy);
  return build;
}

absl::StatusOr<Catalog::Change> Catalog::Add(const ModuleId& id, const FileRecord& file,
                                             bool replace, BlobCheck check) const {
  const auto check_blob = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const bool safe, IsBlobSafe(store_, keys_, file));
    return safe ? absl::OkStatus() : BlobNeeded();
  };
  if (file.blob().empty()) {
    RETURN_IF_ERROR(RecordUse(store_, keys_, id));
  } else {
    for (const std::string& pointer : PointersOf(keys_, id, file)) {
      RETURN_IF_ERROR(PutBytes(store_, pointer, ""));
    }
    // The check that counts comes after the manifest. This one keeps a lost blob out of it.
    RETURN_IF_ERROR(check_blob());
  }
  bool mended = false;
  const auto add = [&](const BuildRecord& stored) -> absl::StatusOr<BuildRecord> {
    if (replace && !file.blob().empty()) return stored.With(file, true);
    ASSIGN_OR_RETURN(const BuildRecord build, WithoutUnsafeCopy(stored, file, check));
    mended = build.files.size() < stored.files.size();
    if (file.blob().empty() && (replace || !build.HasNoUseFor(file))) return BlobNeeded();
    return build.With(file, false);
  };
  ASSIGN_OR_RETURN(Change change,
                   Append(id, replace ? Manifest::ACTION_REPLACE : Manifest::ACTION_ADD,
                          file.provenance(), add));
  change.mended = mended;
  // A collector that had not seen the manifest may have taken its pointers for stale ones.
  const auto kept = std::ranges::find(change.after.files, file.sha256(), &FileRecord::sha256);
  if (kept != change.after.files.end()) {
    ASSIGN_OR_RETURN(const std::vector<std::string> lost,
                     Absent(store_, PointersOf(keys_, id, *kept)));
    RETURN_IF_ERROR(RestorePointers(store_, keys_, id, lost));
  }
  if (change.after.files.back().blob() != file.blob()) return change;
  RETURN_IF_ERROR(check_blob());
  RETURN_IF_ERROR(RenewDependencies(change.after, file.provenance()));
  return change;
}

// A collector that has not seen the build's manifest may be expiring a build that it depends on.
absl::Status Catalog::RenewDependencies(const BuildRecord& dependant,
                                        const Provenance& provenance) const {
  ASSIGN_OR_RETURN(const std::vector<ObjectInfo> marks,
                   store_.List(MarkOf(keys_.BuildsFolder()), "", 1));
  if (marks.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Inputs inputs, GatherInputs(*this, dependant));
  for (const std::string& dependency : DependenciesOf(inputs)) {
    const absl::StatusOr<ModuleId> name = ModuleId::Parse(dependency);
    if (!name.ok()) continue;
    ASSIGN_OR_RETURN(std::vector<ModuleId> builds, ReadPointers(keys_.AliasFolder(*name)));
    builds.push_back(*name);
    for (const ModuleId& build : builds) {
      const absl::Status renewed =
          Append(build, Manifest::ACTION_ADD, provenance, [](const BuildRecord& same) {
            return same;
          }).status();
      if (!absl::IsDataLoss(renewed)) RETURN_IF_ERROR(renewed);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Catalog::Change> Catalog::Delete(const ModuleId& id,
                                                const Provenance& provenance) const {
  return Append(id, Manifest::ACTION_DELETE, provenance,
                [&](const BuildRecord&) { return BuildRecord{id, {}}; });
}

absl::StatusOr<Catalog::Change> Catalog::Append(
    const ModuleId& id, Manifest::Action action, const Provenance& provenance,
    absl::FunctionRef<absl::StatusOr<BuildRecord>(const BuildRecord&)> edit) const {
  // A round is lost only when another writer wins it.
  while (true) {
    ASSIGN_OR_RETURN(const uint64_t length, LogLength(id));
    absl::StatusOr<BuildRecord> before = ReadEntry(id, length);
    const bool mending = absl::IsDataLoss(before.status()) && action != Manifest::ACTION_ADD;
    if (mending) before = BuildRecord{id, {}};
    RETURN_IF_ERROR(before.status());
    ASSIGN_OR_RETURN(BuildRecord after, edit(*before));
    const std::vector<std::string> kept = after.Blobs();
    bool write = mending || kept != before->Blobs();
    if (!write && !kept.empty()) {
      // An entry that changes nothing takes the number that the build's expiry needs.
      ASSIGN_OR_RETURN(write, IsContested(store_, keys_, id, length));
    }
    if (write) {
      const absl::Status status =
          PutBytesIfAbsent(store_, keys_.LogEntry(id, length + 1), Seal(after, action, provenance));
      if (absl::IsAlreadyExists(status)) continue;
      RETURN_IF_ERROR(status);
    } else if (length > 0) {
      // The answer rests on another writer's entry, and that writer may not have finished.
      RETURN_IF_ERROR(store_.Sync(keys_.LogEntry(id, length)));
    }
    for (const FileRecord& file : before->files) {
      if (std::ranges::find(kept, file.blob()) == kept.end()) DropBlob(file);
    }
    // Even if nothing was written: the call before may have failed just here.
    const bool deleted_already = action == Manifest::ACTION_DELETE && !write;
    if (mending || deleted_already || ProvidesUnits(*before) || ProvidesUnits(after)) {
      RETURN_IF_ERROR(ChangeUnitStamp(store_, keys_));
    }
    return Change{*std::move(before), std::move(after)};
  }
}

}  // namespace telesym
