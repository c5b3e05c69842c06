#include "server/catalog/upload_spool.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "core/base/status_macros.h"

namespace telesym {

absl::StatusOr<uint64_t> UploadSpool::SavedSize(ObjectStore& store, const Keys& keys,
                                                const std::string& sha256) {
  ASSIGN_OR_RETURN(const std::vector<ObjectInfo> chunks,
                   store.List(keys.UploadFolder(sha256), "", ObjectStore::kAll));
  uint64_t size = 0;
  for (const ObjectInfo& chunk : chunks) {
    if (chunk.key != keys.UploadChunk(sha256, size) || chunk.size != kChunkSize) break;
    size += kChunkSize;
  }
  return size;
}

absl::StatusOr<UploadSpool> UploadSpool::Begin(ObjectStore& store, const Keys& keys,
                                               std::string sha256, uint64_t size, uint64_t offset) {
  absl::Status cannot_resume = absl::AbortedError(
      absl::StrFormat("the upload cannot resume at %d; ask for the offset again", offset));
  if (offset > size || offset % kChunkSize != 0) return cannot_resume;
  ASSIGN_OR_RETURN(File file, store.CreateScratch());
  UploadSpool spool(store, keys, std::move(sha256), size, std::move(file));
  for (; spool.saved_ < offset; spool.saved_ += kChunkSize) {
    const absl::StatusOr<std::string> chunk =
        store.Read(keys.UploadChunk(spool.sha256_, spool.saved_), 0, kChunkSize);
    if (!chunk.ok() && !absl::IsNotFound(chunk.status())) return chunk.status();
    if (!chunk.ok() || chunk->size() != kChunkSize) return cannot_resume;
    RETURN_IF_ERROR(spool.Write(*chunk));
  }
  return spool;
}

absl::Status UploadSpool::Write(absl::string_view bytes) {
  hash_.Add(AsBytes(bytes));
  written_ += bytes.size();
  return AsStoreError(About("the store", file_.Write(AsBytes(bytes))));
}

absl::Status UploadSpool::Append(absl::string_view bytes) {
  if (bytes.size() > size_ - written_) {
    return absl::AbortedError(absl::StrFormat("more than the %d announced bytes came", size_));
  }
  RETURN_IF_ERROR(Write(bytes));
  for (; written_ < size_ && written_ - saved_ >= kChunkSize; saved_ += kChunkSize) {
    const absl::StatusOr<std::string> chunk = file_.Read(saved_, kChunkSize);
    RETURN_IF_ERROR(AsStoreError(chunk.status()));
    RETURN_IF_ERROR(PutBytes(store_, keys_.UploadChunk(sha256_, saved_), *chunk));
  }
  return absl::OkStatus();
}

absl::StatusOr<File> UploadSpool::Finish() && {
  if (written_ < size_) {
    return absl::AbortedError(absl::StrFormat("only %d of its %d bytes came", written_, size_));
  }
  if (size_ >= kChunkSize) RETURN_IF_ERROR(DeleteFolder(store_, keys_.UploadFolder(sha256_)));
  if (absl::BytesToHexString(hash_.Finish()) != sha256_) {
    return absl::AbortedError("its bytes do not have the announced SHA-256; did the file change?");
  }
  return std::move(file_);
}

}  // namespace telesym
