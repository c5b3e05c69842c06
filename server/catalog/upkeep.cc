#include "server/catalog/upkeep.h"

#include <algorithm>

#include "absl/random/random.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "core/base/sha256.h"
#include "core/base/status_macros.h"
#include "server/catalog/generation.h"
#include "server/catalog/names.h"
#include "server/store/parallel.h"

namespace telesym {
namespace {

constexpr absl::string_view kMarks = "/marks";
constexpr uint64_t kPageSize = 1000;

}  // namespace

std::string TenantKey(const Keys& keys, absl::string_view path) {
  const std::string builds = keys.BuildsFolder();
  return absl::StrCat(builds.substr(0, builds.find('/') + 1), path);
}

std::string MarkOf(const std::string& key) {
  return std::string(key).insert(key.find('/'), kMarks.data(), kMarks.size());
}

std::string MarkedBy(const std::string& mark) {
  return std::string(mark).erase(mark.find('/'), kMarks.size());
}

absl::StatusOr<bool> Exists(ObjectStore& store, const std::string& key) {
  absl::Status status = store.Read(key, 0, 1).status();
  if (status.ok() || absl::IsNotFound(status)) return status.ok();
  return status;
}

absl::StatusOr<std::vector<std::string>> Absent(ObjectStore& store, std::vector<std::string> keys) {
  RETURN_IF_ERROR(InParallel(keys.size(), [&](size_t i) -> absl::Status {
    ASSIGN_OR_RETURN(const bool exists, Exists(store, keys[i]));
    if (exists) keys[i].clear();
    return absl::OkStatus();
  }));
  std::erase(keys, "");
  return keys;
}

absl::Status ForEachObject(ObjectStore& store, const std::string& folder,
                           absl::FunctionRef<absl::Status(const ObjectInfo&)> visit) {
  for (std::string after;;) {
    ASSIGN_OR_RETURN(const std::vector<ObjectInfo> page, store.List(folder, after, kPageSize));
    for (const ObjectInfo& object : page) RETURN_IF_ERROR(visit(object));
    if (page.size() < kPageSize) return absl::OkStatus();
    after = page.back().key;
  }
}

// In both of these the mark is read first, since it may go once the other object has changed.
absl::StatusOr<bool> IsBlobSafe(ObjectStore& store, const Keys& keys, const FileRecord& file) {
  const std::string key = keys.Blob(file.blob());
  ASSIGN_OR_RETURN(const bool marked, Exists(store, MarkOf(key)));
  if (marked) return false;
  return Exists(store, key);
}

absl::StatusOr<bool> IsContested(ObjectStore& store, const Keys& keys, const ModuleId& build,
                                 uint64_t number) {
  ASSIGN_OR_RETURN(const bool marked, Exists(store, MarkOf(keys.LogEntry(build, number))));
  if (marked) return true;
  return Exists(store, keys.LogEntry(build, number + 1));
}

absl::Status RecordUse(ObjectStore& store, const Keys& keys, const ModuleId& build) {
  const std::string folder =
      TenantKey(keys, "used/" + keys.LogFolder(build).substr(keys.BuildsFolder().size()));
  ASSIGN_OR_RETURN(const std::vector<ObjectInfo> records, store.List(folder, "", 1));
  // A clock that is far from the store's only makes for more writes.
  if (!records.empty() && absl::AbsDuration(absl::Now() - records[0].modified) < kUseInterval) {
    return absl::OkStatus();
  }
  return PutBytes(store, folder + "last", "");
}

std::string Seal(const BuildRecord& build, Manifest::Action action, const Provenance& provenance) {
  Manifest manifest;
  manifest.set_id(build.id.ToString());
  manifest.set_action(action);
  *manifest.mutable_provenance() = provenance;
  manifest.mutable_files()->Assign(build.files.begin(), build.files.end());
  SealedManifest sealed;
  sealed.set_manifest(manifest.SerializeAsString());
  sealed.set_sha256(Sha256::Of(AsBytes(sealed.manifest())));
  return sealed.SerializeAsString();
}

absl::StatusOr<BuildRecord> Unseal(const ModuleId& id, const std::string& bytes) {
  SealedManifest sealed;
  Manifest manifest;
  if (!sealed.ParseFromString(bytes) || sealed.sha256() != Sha256::Of(AsBytes(sealed.manifest())) ||
      !manifest.ParseFromString(sealed.manifest()) || manifest.id() != id.ToString()) {
    return absl::DataLossError(absl::StrCat("the store's record of build ", id.ToString(),
                                            " is damaged; upload its files again, the first with "
                                            "--replace"));
  }
  return BuildRecord{id, {manifest.files().begin(), manifest.files().end()}};
}

std::vector<std::string> PointersOf(const Keys& keys, const ModuleId& build,
                                    const FileRecord& file) {
  std::vector<std::string> pointers;
  for (const ModuleId& alias : BuildRecord{build, {file}}.Aliases()) {
    pointers.push_back(keys.Alias(alias, build));
  }
  for (const std::string& key : PointerKeys(file.facts())) {
    pointers.push_back(keys.Provider(key, build));
  }
  for (const std::string& name : NamesOf(file)) pointers.push_back(keys.Name(name, build));
  return pointers;
}

absl::Status RestorePointers(ObjectStore& store, const Keys& keys, const ModuleId& build,
                             const std::vector<std::string>& pointers) {
  if (pointers.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(RecordUse(store, keys, build));
  for (const std::string& key : pointers) RETURN_IF_ERROR(PutBytes(store, key, ""));
  const std::string units = TenantKey(keys, "supplements/dwo/");
  const auto of_unit = [&](const std::string& key) { return absl::StartsWith(key, units); };
  return std::ranges::any_of(pointers, of_unit) ? ChangeUnitStamp(store, keys) : absl::OkStatus();
}

absl::Status ChangeUnitStamp(ObjectStore& store, const Keys& keys) {
  return PutBytes(store, keys.UnitStamp(), absl::StrCat(absl::Uniform<uint64_t>(absl::BitGen())));
}

std::vector<std::string> IndexKeysOf(const Keys& keys, const Inputs& inputs,
                                     int converter_version) {
  const ModuleId& id = inputs.build.id;
  std::vector<std::string> found = {
      keys.Index(id, GenerationOf(AllFiles(inputs), converter_version))};
  for (const FileRecord& file : inputs.build.files) {
    if (file.facts().code_segments().empty()) continue;
    found.push_back(keys.CodeMap(id, absl::StrCat(file.sha256(), "-", converter_version)));
  }
  return found;
}

std::vector<std::string> DependenciesOf(const Inputs& inputs) {
  std::vector<std::string> names = inputs.missing;
  for (const FileRecord& file : inputs.supplements) names.push_back("sha256:" + file.sha256());
  if (const auto tie = MappingTiedTo(inputs.build.id)) names.push_back(tie->ToString());
  for (const FileRecord& file : inputs.build.files) {
    // A mapping's `mapping_id` is its own.
    if (file.facts().format() != "mapping") names.push_back(file.facts().mapping_id());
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
