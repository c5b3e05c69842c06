// The durable map from keys to immutable objects that holds all of a daemon's state.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "core/base/file.h"

namespace telesym {

struct ObjectInfo {
  std::string key;
  uint64_t size;
  absl::Time modified;
};

// Thread-safe, and safe beside other processes that use the same store. A key is parts joined by
// slashes; a part holds only `a-z0-9._-` and does not start with a dot. No key is a folder of
// another.
//
// NOT_FOUND always means that the store answered and has no such object. Every fault, a full
// disk included, is UNAVAILABLE.
class ObjectStore {
 public:
  static constexpr uint64_t kAll = ~uint64_t{0};

  virtual ~ObjectStore() = default;

  // Stores all of `contents`. Readers see the whole object or none, and OK means that it is
  // durable.
  virtual absl::Status Put(const std::string& key, const File& contents) = 0;
  // As Put, but ALREADY_EXISTS if the key is taken.
  virtual absl::Status PutIfAbsent(const std::string& key, const File& contents) = 0;
  // An object can be read before its Put has returned, or after that has failed. OK means that what
  // was read under `key` is durable.
  virtual absl::Status Sync(const std::string& key) = 0;

  // Up to `size` bytes from `offset`.
  virtual absl::StatusOr<std::string> Read(const std::string& key, uint64_t offset,
                                           uint64_t size) = 0;
  // The object as a read-only local file, which outlives the object's deletion.
  virtual absl::StatusOr<File> Fetch(const std::string& key) = 0;

  // In byte order, the first `limit` objects under `folder` whose keys come after `after`.
  // `folder` ends in a slash.
  virtual absl::StatusOr<std::vector<ObjectInfo>> List(const std::string& folder,
                                                       const std::string& after,
                                                       uint64_t limit) = 0;

  // OK if there is no such object.
  virtual absl::Status Delete(const std::string& key) = 0;

  // An empty local file for something that may be Put. It vanishes when closed.
  virtual absl::StatusOr<File> CreateScratch() = 0;
};

// Puts the bytes `contents`.
absl::Status PutBytes(ObjectStore& store, const std::string& key, absl::string_view contents);
absl::Status PutBytesIfAbsent(ObjectStore& store, const std::string& key,
                              absl::string_view contents);

absl::StatusOr<bool> Exists(ObjectStore& store, const std::string& key);
// Those of `keys` that the store lacks.
absl::StatusOr<std::vector<std::string>> Absent(ObjectStore& store, std::vector<std::string> keys);
// Lists a page at a time. It stops at the first failure, of the store or of `visit`.
absl::Status ForEachObject(ObjectStore& store, const std::string& folder,
                           absl::FunctionRef<absl::Status(const ObjectInfo&)> visit);

// In a key's last part, what follows a dot names a variant of the same object.
absl::string_view WithoutVariant(absl::string_view key);

// Deletes every object under `folder` except `keep` and its variants.
absl::Status DeleteFolder(ObjectStore& store, const std::string& folder,
                          absl::string_view keep = {});

// Gives a failure of local I/O the code that ObjectStore promises.
absl::Status AsStoreError(const absl::Status& status);

}  // namespace telesym
