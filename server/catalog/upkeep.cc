#include "server/catalog/upkeep.h"

#include <algorithm>

#include "absl/random/random.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "core/base/status_macros.h"
#include "server/catalog/names.h"
#include "server/catalog/supplements.h"

namespace telesym {
namespace {

constexpr absl::string_view kMarks = "/marks";

}  // namespace

std::string MarkOf(const std::string& key) {
  return std::string(key).insert(key.find('/'), kMarks.data(), kMarks.size());
}

std::string MarkedBy(const std::string& mark) {
  return std::string(mark).erase(mark.find('/'), kMarks.size());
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
  const std::string folder = keys.UseFolder(build);
  ASSIGN_OR_RETURN(const std::vector<ObjectInfo> records, store.List(folder, "", 1));
  // A clock that is far from the store's only makes for more writes.
  if (!records.empty() && absl::AbsDuration(absl::Now() - records[0].modified) < kUseInterval) {
    return absl::OkStatus();
  }
  return PutBytes(store, folder + "last", "");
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
  const std::string units = keys.Under("supplements/dwo/");
  const auto of_unit = [&](const std::string& key) { return absl::StartsWith(key, units); };
  return std::ranges::any_of(pointers, of_unit) ? ChangeUnitStamp(store, keys) : absl::OkStatus();
}

absl::Status ChangeUnitStamp(ObjectStore& store, const Keys& keys) {
  return PutBytes(store, keys.UnitStamp(), absl::StrCat(absl::Uniform<uint64_t>(absl::BitGen())));
}

}  // namespace telesym
