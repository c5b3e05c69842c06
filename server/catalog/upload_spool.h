// Gathers an upload's bytes in a local file, and saves them in chunks so that it can be resumed.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "core/base/sha256.h"
#include "server/catalog/keys.h"
#include "server/store/object_store.h"

namespace telesym {

// Every error that a fresh start could mend is ABORTED.
class UploadSpool {
 public:
  static constexpr uint64_t kChunkSize = 8 << 20;

  // How many leading bytes of the file with this digest the store holds as chunks.
  static absl::StatusOr<uint64_t> SavedSize(ObjectStore& store, const Keys& keys,
                                            const std::string& sha256);

  // Begins a file of `size` bytes whose first `offset` are saved. `sha256` is in lower-case hex.
  static absl::StatusOr<UploadSpool> Begin(ObjectStore& store, const Keys& keys, std::string sha256,
                                           uint64_t size, uint64_t offset);

  absl::Status Append(absl::string_view bytes);

  // The file, if it is whole and has its digest. Once it is whole, its chunks are dropped.
  absl::StatusOr<File> Finish() &&;

 private:
  UploadSpool(ObjectStore& store, const Keys& keys, std::string sha256, uint64_t size, File file)
      : store_(store),
        keys_(keys),
        sha256_(std::move(sha256)),
        size_(size),
        file_(std::move(file)) {}

  absl::Status Write(absl::string_view bytes);

  ObjectStore& store_;
  const Keys& keys_;
  std::string sha256_;
  uint64_t size_;
  File file_;
  Sha256 hash_;
  uint64_t written_ = 0;
  uint64_t saved_ = 0;
};

}  // namespace telesym
