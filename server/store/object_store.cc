#include "server/store/object_store.h"

#include "core/base/status_macros.h"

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

absl::Status DeleteFolder(ObjectStore& store, const std::string& folder, absl::string_view keep) {
  ASSIGN_OR_RETURN(const std::vector<ObjectInfo> objects,
                   store.List(folder, "", ObjectStore::kAll));
  for (const ObjectInfo& object : objects) {
    // What follows a dot names a variant of the same object.
    if (object.key.substr(0, object.key.find('.', folder.size())) == keep) continue;
    RETURN_IF_ERROR(store.Delete(object.key));
  }
  return absl::OkStatus();
}

absl::Status AsStoreError(const absl::Status& status) {
  return status.ok() ? status : absl::UnavailableError(status.message());
}

}  // namespace telesym
