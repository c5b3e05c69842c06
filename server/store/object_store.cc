#include "server/store/object_store.h"

#include "core/base/status_macros.h"
#include "server/store/parallel.h"

namespace telesym {

absl::Status PutBytes(ObjectStore& store, const std::string& key, absl::string_view contents) {
  const absl::StatusOr<File> file = File::InMemory(contents);
  return file.ok() ? store.Put(key, *file) : absl::UnavailableError(file.status().message());
}

absl::Status PutBytesIfAbsent(ObjectStore& store, const std::string& key,
                              absl::string_view contents) {
  const absl::StatusOr<File> file = File::InMemory(contents);
  return file.ok() ? store.PutIfAbsent(key, *file)
                   : absl::UnavailableError(file.status().message());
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
  constexpr uint64_t kPageSize = 1000;
  for (std::string after;;) {
    ASSIGN_OR_RETURN(const std::vector<ObjectInfo> page, store.List(folder, after, kPageSize));
    for (const ObjectInfo& object : page) RETURN_IF_ERROR(visit(object));
    if (page.size() < kPageSize) return absl::OkStatus();
    after = page.back().key;
  }
}

absl::string_view WithoutVariant(absl::string_view key) {
  return key.substr(0, key.find('.', key.rfind('/') + 1));
}

absl::Status DeleteFolder(ObjectStore& store, const std::string& folder, absl::string_view keep) {
  ASSIGN_OR_RETURN(const std::vector<ObjectInfo> objects,
                   store.List(folder, "", ObjectStore::kAll));
  for (const ObjectInfo& object : objects) {
    if (WithoutVariant(object.key) == keep) continue;
    RETURN_IF_ERROR(store.Delete(object.key));
  }
  return absl::OkStatus();
}

absl::Status AsStoreError(const absl::Status& status) {
  return status.ok() ? status : absl::UnavailableError(status.message());
}

}  // namespace telesym
