// Client::Upload: hash the file, ask what the daemon has of it, and send the rest.

#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "client/cpp/client.h"
#include "client/cpp/connection.h"
#include "core/base/file.h"
#include "core/base/module_id.h"
#include "core/base/sha256.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"

namespace telesym::client {
namespace {

using Phase = UploadProgress::Phase;

constexpr uint64_t kChunkSize = 1 << 20;
// ABORTED means that the bytes did not match the header, which a race can cause, but not for ever.
constexpr int kMaxAborts = 3;

absl::Status FileChanged() {
  return absl::FailedPreconditionError(
      "the file changed while it was read; upload it once it is complete");
}

// The start of a name says which archive it is from, and the end which file it is.
std::string StoredName(absl::string_view bytes) {
  constexpr size_t kMaxSize = 1024;
  // Leaves room for the dots, and for mending a character that is cut at either side.
  constexpr size_t kKept = kMaxSize / 2 - 12;
  std::string name = ValidUtf8(bytes);
  if (name.size() <= kMaxSize) return name;
  return ValidUtf8(name.replace(kKept, name.size() - 2 * kKept, "..."));
}

class Uploader {
 public:
  Uploader(const Client& client, const Connection& connection, const File& file,
           const UploadOptions& options, const std::string& name)
      : client_(client), connection_(connection), file_(file), options_(options) {
    header_.set_name(name);
    header_.set_replace(options.replace);
    header_.set_no_wait(!options.wait);
  }

  absl::StatusOr<v1::UploadResponse> Run() {
    ASSIGN_OR_RETURN(const uint64_t size, file_.Size());
    header_.set_size(size);
    if (!options_.id.empty()) {
      ASSIGN_OR_RETURN(const ModuleId id, ModuleId::Parse(options_.id));
      header_.set_id(id.ToString());
    }
    for (const std::string& text : options_.mapping_for) {
      ASSIGN_OR_RETURN(const ModuleId apk, ModuleId::Parse(text));
      header_.add_mapping_for(apk.ToString());
    }
    ASSIGN_OR_RETURN(*header_.mutable_sha256(), Digest());
    ASSIGN_OR_RETURN(v1::UploadResponse response, Store());
    for (v1::Build& build : *response.mutable_builds()) {
      if (!options_.wait || build.index().status() != v1::MODULE_STATUS_PENDING) continue;
      Report(Phase::kIndexing, size);
      ASSIGN_OR_RETURN(build, client_.GetBuild(build.id(), /*wait=*/true));
    }
    return response;
  }

 private:
  void Report(Phase phase, uint64_t done) const {
    if (options_.on_progress) options_.on_progress({phase, done, header_.size()});
  }

  absl::StatusOr<std::string> ReadChunk(uint64_t offset) const {
    const uint64_t size = std::min(kChunkSize, header_.size() - offset);
    ASSIGN_OR_RETURN(std::string chunk, file_.Read(offset, size));
    if (chunk.size() != size) return FileChanged();
    return chunk;
  }

  absl::StatusOr<std::string> Digest() const {
    Sha256 hash;
    for (uint64_t offset = 0; offset < header_.size(); offset += kChunkSize) {
      ASSIGN_OR_RETURN(const std::string chunk, ReadChunk(offset));
      hash.Add(AsBytes(chunk));
      Report(Phase::kHashing, offset + chunk.size());
    }
    return absl::BytesToHexString(hash.Finish());
  }

  absl::StatusOr<v1::UploadResponse> Store() {
    Backoff backoff;
    // Retries end a timeout after the last failure that left the daemon holding more.
    std::optional<absl::Time> give_up;
    uint64_t furthest = 0;
    for (int aborts = 0;;) {
      ASSIGN_OR_RETURN(std::optional<v1::UploadResponse> stored, FindStored());
      if (stored) return *std::move(stored);
      // Any token of the tenant can leave wrong bytes under a digest, so the last try relies on
      // none.
      ASSIGN_OR_RETURN(const uint64_t offset, aborts + 1 < kMaxAborts ? HeldSize() : 0);
      absl::StatusOr<v1::UploadResponse> response = Send(offset);
      if (absl::IsAborted(response.status())) {
        ASSIGN_OR_RETURN(const std::string digest, Digest());
        if (digest != header_.sha256()) return FileChanged();
        if (++aborts < kMaxAborts) continue;
      }
      if (!give_up || offset > furthest) {
        furthest = offset;
        give_up = connection_.Deadline();
        backoff = Backoff();
      }
      if (!connection_.PauseToRetry(response.status(), backoff, *give_up)) return response;
    }
  }

  // The response, if nothing needs to be sent.
  absl::StatusOr<std::optional<v1::UploadResponse>> FindStored() const {
    if (options_.replace) return std::nullopt;
    const std::string alias = "sha256:" + header_.sha256();
    v1::FindMissingRequest request;
    request.add_ids(alias);
    // The file may be an upload in one build, and only a contribution in this one.
    if (!header_.id().empty()) request.add_ids(header_.id());
    v1::FindMissingResponse missing;
    RETURN_IF_ERROR(
        connection_.Call("ArtifactService/FindMissing", request, missing, connection_.Deadline()));
    if (!missing.missing_ids().empty()) return std::nullopt;

    Report(Phase::kIndexing, header_.size());
    absl::StatusOr<v1::UploadResponse> response =
        Describe(header_.id().empty() ? alias : header_.id());
    // A build is gone or is not the one asked for. Or the file is in several, and only an upload's
    // response can say which is its own.
    if (absl::IsNotFound(response.status()) || absl::IsFailedPrecondition(response.status())) {
      return std::nullopt;
    }
    return response;
  }

  // The response that sending the file would get, if it is in the build `id`.
  absl::StatusOr<v1::UploadResponse> Describe(const std::string& id) const {
    ASSIGN_OR_RETURN(const v1::Build build, client_.GetBuild(id, options_.wait));
    if (!header_.id().empty() &&
        (build.id() != header_.id() ||
         std::ranges::count(build.files(), header_.sha256(), &v1::BuildFile::sha256) == 0)) {
      return absl::NotFoundError("the file is in another build");
    }
    for (const std::string& apk : header_.mapping_for()) {
      const std::optional<ModuleId> tie = MappingTiedTo(*ModuleId::Parse(apk));
      if (!tie || std::ranges::count(build.aliases(), tie->ToString()) == 0) {
        return absl::NotFoundError("the mapping lacks a tie");
      }
    }
    v1::UploadResponse response;
    // After a send, it is only the response that was lost.
    response.set_already_stored(!sent_);
    *response.add_builds() = build;
    absl::flat_hash_set<std::string> described;
    for (const v1::BuildMember& member : build.members()) {
      if (!member.id().empty() && described.insert(member.id()).second) {
        ASSIGN_OR_RETURN(*response.add_builds(), client_.GetBuild(member.id(), options_.wait));
      }
    }
    return response;
  }

  // How much the daemon holds from an earlier attempt, even another process's.
  absl::StatusOr<uint64_t> HeldSize() const {
    if (header_.size() <= kChunkSize) return 0;
    v1::GetUploadOffsetRequest request;
    request.set_sha256(header_.sha256());
    v1::GetUploadOffsetResponse response;
    RETURN_IF_ERROR(connection_.Call("ArtifactService/GetUploadOffset", request, response,
                                     connection_.Deadline()));
    return response.offset() <= header_.size() ? response.offset() : 0;
  }

  absl::StatusOr<v1::UploadResponse> Send(uint64_t offset) {
    sent_ = true;
    const std::unique_ptr<Stream> stream =
        connection_.transport().Open({"ArtifactService/Upload"}, connection_.Deadline());
    v1::UploadRequest message;
    *message.mutable_header() = header_;
    message.mutable_header()->set_offset(offset);
    while (stream->Write(message, connection_.Deadline())) {
      Report(Phase::kSending, offset);
      if (offset == header_.size()) break;
      ASSIGN_OR_RETURN(*message.mutable_data(), ReadChunk(offset));
      offset += message.data().size();
    }
    // A write also fails when the daemon has answered early, so read in any case.
    if (stream->WritesDone(connection_.Deadline())) Report(Phase::kIndexing, offset);
    v1::UploadResponse response;
    const bool answered = stream->Read(response, connection_.Deadline());
    RETURN_IF_ERROR(stream->Finish(connection_.Deadline()));
    if (!answered) return MalformedReply("the upload ended with no response");
    return response;
  }

  const Client& client_;
  const Connection& connection_;
  const File& file_;
  const UploadOptions& options_;
  v1::UploadHeader header_;
  bool sent_ = false;
};

}  // namespace

absl::StatusOr<v1::UploadResponse> Client::Upload(const std::string& path,
                                                  const UploadOptions& options) const {
  ASSIGN_OR_RETURN(const File file, File::Open(path));
  UploadOptions named = options;
  if (named.name.empty()) named.name = std::filesystem::path(path).filename();
  return About(path, Upload(file, named));
}

absl::StatusOr<v1::UploadResponse> Client::Upload(const File& file,
                                                  const UploadOptions& options) const {
  const std::string name = StoredName(options.name);
  absl::StatusOr<v1::UploadResponse> response =
      Uploader(*this, *connection_, file, options, name).Run();
  if (response.ok()) return response;
  // The daemon knows the file only by its name.
  return absl::Status(response.status().code(),
                      absl::StripPrefix(response.status().message(), name + ": "));
}

}  // namespace telesym::client
