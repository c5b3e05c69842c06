#include "server/catalog/blobs.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/base/sha256.h"
#include "core/base/status_macros.h"

namespace telesym {
namespace {

// Sixteen threads may each hold one.
constexpr uint64_t kPieceSize = 4 << 20;

absl::StatusOr<bool> HasSize(ObjectStore& store, const std::string& key, uint64_t size) {
  const uint64_t last = std::min<uint64_t>(size, 1);
  ASSIGN_OR_RETURN(const std::string tail, store.Read(key, size - last, 2));
  return tail.size() == last;
}

absl::StatusOr<bool> HasDigest(ObjectStore& store, const std::string& key, absl::string_view sha256,
                               const Cancelled& cancelled) {
  Sha256 hash;
  RETURN_IF_ERROR(ReadInPieces(store, key, [&](absl::string_view piece) {
    hash.Add(AsBytes(piece));
    return cancelled() ? CallCancelled() : absl::OkStatus();
  }));
  return absl::BytesToHexString(hash.Finish()) == sha256;
}

}  // namespace

absl::Status ReadInPieces(ObjectStore& store, const std::string& key,
                          absl::FunctionRef<absl::Status(absl::string_view)> take) {
  for (uint64_t offset = 0;; offset += kPieceSize) {
    ASSIGN_OR_RETURN(const std::string piece, store.Read(key, offset, kPieceSize));
    RETURN_IF_ERROR(take(piece));
    if (piece.size() < kPieceSize) return absl::OkStatus();
  }
}

absl::Status CheckBlob(ObjectStore& store, const Keys& keys, const FileRecord& file,
                       BlobCheck check, const Cancelled& cancelled) {
  const std::string key = keys.Blob(file.blob());
  const absl::StatusOr<bool> sound = check == BlobCheck::kSize
                                         ? HasSize(store, key, file.size())
                                         : HasDigest(store, key, file.sha256(), cancelled);
  if (absl::IsNotFound(sound.status())) return absl::NotFoundError(LostBlob(file).message());
  RETURN_IF_ERROR(sound.status());
  return *sound ? absl::OkStatus() : DamagedBlob(file);
}

absl::Status SetDigest(const File& contents, FileRecord& file, const Cancelled& cancelled) {
  Sha256 hash;
  uint64_t size = 0;
  while (true) {
    if (cancelled()) return CallCancelled();
    const absl::StatusOr<std::string> bytes = contents.Read(size, 1 << 20);
    RETURN_IF_ERROR(AsStoreError(bytes.status()));
    if (bytes->empty()) break;
    hash.Add(AsBytes(*bytes));
    size += bytes->size();
  }
  file.set_size(size);
  file.set_sha256(absl::BytesToHexString(hash.Finish()));
  return absl::OkStatus();
}

absl::Status LostBlob(const FileRecord& file) {
  return absl::DataLossError(
      absl::StrCat("the store has lost the file ", file.name(), "; upload it again"));
}

absl::Status DamagedBlob(const FileRecord& file) {
  return absl::DataLossError(
      absl::StrCat("the store's copy of ", file.name(), " is damaged; upload it again"));
}

}  // namespace telesym
