#include "server/housekeeping/collector.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "server/access/caller.h"
#include "server/catalog/catalog.h"
#include "server/catalog/upkeep.h"
#include "server/housekeeping/survey.h"

namespace telesym {
namespace {

// How long after its last sign of life another converter's indexes are kept.
constexpr absl::Duration kConverterLifetime = absl::Hours(7 * 24);
// A daemon and the store each hold back a record of use for up to kUseInterval.
constexpr int kUseLagIntervals = 2;
constexpr const char* kPointerFolders[] = {"aliases/", "names/", "supplements/"};

bool IsHex(absl::string_view text, size_t size) {
  return text.size() == size && text.find_first_not_of("0123456789abcdef") == text.npos;
}

std::string FolderOf(const std::string& key) { return key.substr(0, key.rfind('/') + 1); }

// These two keep collection away from files that telesym did not write.
bool IsBlobKey(const Keys& keys, const std::string& key) {
  const std::string name = key.substr(key.rfind('/') + 1);
  const std::vector<absl::string_view> parts =
      absl::StrSplit(absl::StripSuffix(name, kContributedSuffix), '-');
  return parts.size() == 2 && IsHex(parts[0], 64) && IsHex(parts[1], 16) && keys.Blob(name) == key;
}

bool IsChunkKey(const std::string& key) {
  const std::vector<absl::string_view> parts = absl::StrSplit(key, '/');
  return parts.size() == 4 && IsHex(parts[2], 64) && IsHex(parts[3], 16);
}

class TenantPass {
 public:
  TenantPass(ObjectStore& store, const std::string& tenant, const HousekeepingOptions& options,
             const Pass& pass, absl::Time now)
      : store_(store),
        tenant_(tenant),
        keys_(tenant),
        pass_(pass),
        now_(now),
        old_before_(now - options.grace),
        survey_options_{pass.converter_version,
                        now - options.retain - kUseLagIntervals * kUseInterval, pass.cancelled} {}

  absl::Status Run() {
    RETURN_IF_ERROR(RemoveAbandonedUploads());
    ASSIGN_OR_RETURN(const Survey survey, SurveyAndRestorePointers());
    RETURN_IF_ERROR(survey.doubt);
    RETURN_IF_ERROR(RemoveKeptObjects(survey));
    RETURN_IF_ERROR(RemoveDerivedObjects(survey));
    RETURN_IF_ERROR(RemoveStalePointers(survey));
    return pass_.dry_run ? absl::OkStatus() : RemoveMarks();
  }

  std::string Summary() const {
    return absl::StrFormat(
        "%s%s: builds expired %d, objects removed %d, bytes freed %d, pointers restored %d",
        tenant_, pass_.dry_run ? " (dry run)" : "", expired_, removed_, freed_, restored_);
  }

 private:
  absl::Status Each(absl::string_view folder,
                    absl::FunctionRef<absl::Status(const ObjectInfo&)> visit) const {
    return ForEachObject(store_, keys_.Under(folder), [&](const ObjectInfo& object) {
      return pass_.cancelled() ? absl::CancelledError("the daemon is stopping") : visit(object);
    });
  }

  bool IsOld(const ObjectInfo& object) const { return object.modified < old_before_; }

  absl::Status Remove(const ObjectInfo& object, absl::string_view what, bool notable = false) {
    if (!pass_.dry_run) RETURN_IF_ERROR(store_.Delete(object.key));
    ++removed_;
    freed_ += object.size;
    pass_.report(absl::StrFormat("%s %s %s", pass_.dry_run ? "would remove" : "removed", what,
                                 Printable(object.key)),
                 notable);
    return absl::OkStatus();
  }

  // An upload is alive while any of its chunks is young. One that loses them only starts again.
  absl::Status RemoveAbandonedUploads() {
    std::vector<ObjectInfo> chunks;
    const auto finish = [&]() -> absl::Status {
      if (std::ranges::all_of(chunks, [&](const ObjectInfo& chunk) { return IsOld(chunk); })) {
        for (const ObjectInfo& chunk : chunks) RETURN_IF_ERROR(Remove(chunk, "abandoned upload"));
      }
      chunks.clear();
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(Each("uploads/", [&](const ObjectInfo& chunk) -> absl::Status {
      if (!IsChunkKey(chunk.key)) return absl::OkStatus();
      if (!chunks.empty() && FolderOf(chunks[0].key) != FolderOf(chunk.key)) {
        RETURN_IF_ERROR(finish());
      }
      chunks.push_back(chunk);
      return absl::OkStatus();
    }));
    return finish();
  }

  absl::StatusOr<Survey> SurveyAndRestorePointers() {
    absl::flat_hash_set<size_t> pointers;
    for (const char* folder : kPointerFolders) {
      RETURN_IF_ERROR(Each(folder, [&](const ObjectInfo& pointer) {
        pointers.insert(Fingerprint(pointer.key));
        return absl::OkStatus();
      }));
    }
    const auto restore = [&](const BuildRecord& build) -> absl::StatusOr<bool> {
      std::vector<std::string> lost;
      for (const FileRecord& file : build.files) {
        for (std::string& key : PointersOf(keys_, build.id, file)) {
          if (!pointers.insert(Fingerprint(key)).second) continue;
          // An upload may have written it since the listing.
          ASSIGN_OR_RETURN(const bool exists, Exists(store_, key));
          if (!exists) lost.push_back(std::move(key));
        }
      }
      if (!pass_.dry_run) RETURN_IF_ERROR(RestorePointers(store_, keys_, build.id, lost));
      for (const std::string& key : lost) {
        ++restored_;
        pass_.report((pass_.dry_run ? "would restore pointer " : "restored pointer ") + key, false);
      }
      return !lost.empty();
    };
    return TakeSurvey(store_, keys_, survey_options_, restore);
  }

  // Blobs and builds cannot be made again, so they go by the marks of server/catalog/upkeep.h.
  absl::Status RemoveKeptObjects(const Survey& first) {
    std::vector<ObjectInfo> blobs;
    RETURN_IF_ERROR(Each("blobs/", [&](const ObjectInfo& blob) {
      if (IsOld(blob) && !first.Wants(blob.key) && IsBlobKey(keys_, blob.key)) {
        blobs.push_back(blob);
      }
      return absl::OkStatus();
    }));
    if (blobs.empty() && first.idle.empty()) return absl::OkStatus();
    if (!first.has_logs) {
      return absl::DataLossError("it has blobs but no builds/, as if it were half restored");
    }
    if (pass_.dry_run) return RemoveUnwanted(blobs, first.idle, first);

    for (const ObjectInfo& blob : blobs) RETURN_IF_ERROR(PutBytes(store_, MarkOf(blob.key), ""));
    absl::flat_hash_set<std::string> marked;
    for (const auto& [id, number] : first.idle) {
      if (pass_.cancelled()) return absl::CancelledError("the daemon is stopping");
      RETURN_IF_ERROR(PutBytes(store_, MarkOf(keys_.LogEntry(id, number)), ""));
      marked.insert(keys_.LogEntry(id, number));
    }
    SurveyOptions options = survey_options_;
    options.sync = !blobs.empty();
    ASSIGN_OR_RETURN(Survey second,
                     TakeSurvey(store_, keys_, options, [](const BuildRecord&) { return false; }));
    RETURN_IF_ERROR(second.doubt);
    std::erase_if(second.idle, [&](const Survey::Idle& build) {
      return !marked.contains(keys_.LogEntry(build.id, build.number));
    });
    return RemoveUnwanted(blobs, second.idle, second);
  }

  absl::Status RemoveUnwanted(const std::vector<ObjectInfo>& blobs,
                              const std::vector<Survey::Idle>& idle, const Survey& survey) {
    for (const ObjectInfo& blob : blobs) {
      if (!survey.Wants(blob.key)) RETURN_IF_ERROR(Remove(blob, "unreferenced blob", true));
    }
    for (const Survey::Idle& build : idle) {
      if (pass_.cancelled()) return absl::CancelledError("the daemon is stopping");
      RETURN_IF_ERROR(Expire(build));
    }
    return absl::OkStatus();
  }

  // ALREADY_EXISTS if the log has gone past entry `number`.
  absl::Status WriteAfter(uint64_t number, const BuildRecord& build) const {
    Provenance provenance;
    provenance.set_client("housekeeping");
    provenance.mutable_time()->set_seconds(absl::ToUnixSeconds(now_));
    const auto action = build.files.empty() ? Manifest::ACTION_DELETE : Manifest::ACTION_ADD;
    return PutBytesIfAbsent(store_, keys_.LogEntry(build.id, number + 1),
                            Seal(build, action, provenance));
  }

  absl::Status Expire(const Survey::Idle& idle) {
    ASSIGN_OR_RETURN(const BuildRecord build, ReadLogEntry(store_, keys_, idle.id, idle.number));
    if (!pass_.dry_run) {
      const absl::Status ended = WriteAfter(idle.number, {idle.id, {}});
      if (absl::IsAlreadyExists(ended)) return absl::OkStatus();
      RETURN_IF_ERROR(ended);
    }
    ++expired_;
    pass_.report(
        absl::StrFormat("%s build %s (%s) of %s", pass_.dry_run ? "would expire" : "expired",
                        idle.id.ToString(), Printable(build.files[0].name()), tenant_),
        true);
    for (const FileRecord& file : build.files) {
      RETURN_IF_ERROR(Remove({keys_.Blob(file.blob()), file.size(), {}}, "expired blob"));
    }
    gone_.insert(Fingerprint(keys_.LogFolder(idle.id)));
    return absl::OkStatus();
  }

  absl::Status RemoveDerivedObjects(const Survey& survey) {
    // An index's name does not say which converter made it.
    bool other_converter = false;
    RETURN_IF_ERROR(Each("converters/", [&](const ObjectInfo& sign) {
      other_converter |= sign.key != ConverterKey(tenant_, pass_.converter_version) &&
                         sign.modified >= now_ - kConverterLifetime;
      return absl::OkStatus();
    }));
    const auto sweep = [&](const char* folder, const char* what, bool keep_for_live_builds) {
      return Each(folder, [&](const ObjectInfo& object) {
        const std::optional<ModuleId> id = Keys::BuildOf(object.key);
        if (!id || !IsOld(object)) return absl::OkStatus();
        const std::string log = keys_.LogFolder(*id);
        const bool live = survey.Wants(log) && !gone_.contains(Fingerprint(log));
        const std::string key(WithoutVariant(object.key));
        if (live && (keep_for_live_builds || survey.Wants(key))) return absl::OkStatus();
        return Remove(object, what);
      });
    };
    RETURN_IF_ERROR(sweep("indexes/", "outdated index", other_converter));
    RETURN_IF_ERROR(sweep("code/", "outdated code map", other_converter));
    return sweep("used/", "stale record of use", true);
  }

  // Whether the build now needs the pointer, or may again after a power cut.
  absl::StatusOr<bool> Needs(const ModuleId& id, const std::string& pointer) const {
    const Catalog catalog(store_, keys_);
    ASSIGN_OR_RETURN(const uint64_t length, catalog.LogLength(id));
    ASSIGN_OR_RETURN(const BuildRecord build, catalog.ReadEntry(id, length));
    if (length > 1) RETURN_IF_ERROR(store_.Sync(keys_.LogEntry(id, length)));
    return std::ranges::any_of(build.files, [&](const FileRecord& file) {
      return std::ranges::count(PointersOf(keys_, id, file), pointer) != 0;
    });
  }

  // A pointer's key is used again, so a mark will not do. This deletes and then reads the manifest;
  // an upload writes its manifest and then looks for its pointers. One of them restores it.
  absl::Status RemoveStalePointers(const Survey& survey) {
    // With no logs at all, the store may be half restored.
    if (!survey.has_logs) return absl::OkStatus();
    for (const char* folder : kPointerFolders) {
      RETURN_IF_ERROR(Each(folder, [&](const ObjectInfo& pointer) -> absl::Status {
        const std::optional<ModuleId> id = Keys::BuildOfPointer(pointer.key);
        if (!id || pointer.size != 0 || !IsOld(pointer) || survey.Wants(pointer.key)) {
          return absl::OkStatus();
        }
        ASSIGN_OR_RETURN(const bool needed, Needs(*id, pointer.key));
        if (needed) return absl::OkStatus();
        RETURN_IF_ERROR(Remove(pointer, "stale pointer"));
        if (pass_.dry_run || !Needs(*id, pointer.key).value_or(true)) return absl::OkStatus();
        return RestorePointers(store_, keys_, *id, {pointer.key});
      }));
    }
    return absl::OkStatus();
  }

  absl::Status RemoveMarks() {
    RETURN_IF_ERROR(Each("marks/blobs/", [&](const ObjectInfo& mark) -> absl::Status {
      ASSIGN_OR_RETURN(const bool exists, Exists(store_, MarkedBy(mark.key)));
      return exists ? absl::OkStatus() : store_.Delete(mark.key);
    }));
    return Each("marks/builds/", [&](const ObjectInfo& mark) -> absl::Status {
      const std::optional<EntryName> entry = keys_.ParseLogEntry(MarkedBy(mark.key));
      if (!entry) return absl::OkStatus();
      const auto& [id, number] = *entry;
      ASSIGN_OR_RETURN(const bool passed, Exists(store_, keys_.LogEntry(id, number + 1)));
      if (!passed) {
        if (!IsOld(mark)) return absl::OkStatus();
        // The build was spared. Whoever marked it can do nothing once the log has moved on.
        const absl::StatusOr<BuildRecord> build = ReadLogEntry(store_, keys_, id, number);
        const absl::Status moved = build.ok() ? WriteAfter(number, *build) : build.status();
        if (absl::IsUnavailable(moved)) return moved;
      }
      return store_.Delete(mark.key);
    });
  }

  ObjectStore& store_;
  const std::string tenant_;
  const Keys keys_;
  const Pass& pass_;
  const absl::Time now_;
  const absl::Time old_before_;
  const SurveyOptions survey_options_;

  absl::flat_hash_set<size_t> gone_;  // The log folders of the builds that this pass expired.
  uint64_t expired_ = 0;
  uint64_t removed_ = 0;
  uint64_t freed_ = 0;
  uint64_t restored_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<std::string>> ListTenants(ObjectStore& store) {
  std::vector<std::string> tenants;
  for (std::string after;;) {
    ASSIGN_OR_RETURN(const std::vector<ObjectInfo> next, store.List("", after, 1));
    if (next.empty()) return tenants;
    const std::string& key = next[0].key;
    const std::string name = key.substr(0, key.find('/'));
    // "~" sorts after every part of a key.
    after = name == key ? key : std::max(key, name + "/~");
    if (name != key && ParseTenant(name).value_or("") == name &&
        (tenants.empty() || tenants.back() != name)) {
      tenants.push_back(name);
    }
  }
}

std::string ConverterKey(const std::string& tenant, int converter_version) {
  return absl::StrCat(tenant, "/converters/", converter_version);
}

absl::StatusOr<absl::Time> StoreTime(ObjectStore& store) {
  const std::string folder = absl::StrCat(kHousekeepingFolder, "clock/");
  RETURN_IF_ERROR(PutBytes(store, folder + "now", ""));
  ASSIGN_OR_RETURN(const std::vector<ObjectInfo> objects, store.List(folder, "", 1));
  if (objects.empty()) return absl::UnavailableError("the store does not list what it was given");
  return objects[0].modified;
}

absl::Status Collect(ObjectStore& store, const HousekeepingOptions& options, const Pass& pass) {
  ASSIGN_OR_RETURN(const absl::Time now, StoreTime(store));
  ASSIGN_OR_RETURN(const std::vector<std::string> tenants, ListTenants(store));
  if (tenants.empty()) pass.report("the store is empty", false);
  absl::Status result;
  for (const std::string& tenant : tenants) {
    TenantPass one(store, tenant, options, pass, now);
    const absl::Status status = one.Run();
    if (absl::IsCancelled(status)) return status;
    pass.report(one.Summary() + (status.ok() ? "" : "; stopped: " + Printable(status.message())),
                true);
    result.Update(About("collection stopped in tenant " + tenant, status));
  }
  return result;
}

}  // namespace telesym
