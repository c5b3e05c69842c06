// Tells whether a stored file still has the bytes that were uploaded.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "core/base/cancelled.h"
#include "server/catalog/keys.h"
#include "server/catalog/manifest.pb.h"

namespace telesym {

enum class BlobCheck { kSize, kDigest };

// Gives `take` the object a piece at a time, from the store itself and never from a local copy.
absl::Status ReadInPieces(ObjectStore& store, const std::string& key,
                          absl::FunctionRef<absl::Status(absl::string_view)> take);

// NOT_FOUND if the blob is gone and DATA_LOSS if it is damaged, each with a sentence for a user.
absl::Status CheckBlob(ObjectStore& store, const Keys& keys, const FileRecord& file,
                       BlobCheck check, const Cancelled& cancelled = NeverCancelled);

// Sets the size and digest of `file` to those of `contents`. A failed read is UNAVAILABLE.
absl::Status SetDigest(const File& contents, FileRecord& file,
                       const Cancelled& cancelled = NeverCancelled);

// DATA_LOSS errors.
absl::Status LostBlob(const FileRecord& file);
absl::Status DamagedBlob(const FileRecord& file);

}  // namespace telesym
