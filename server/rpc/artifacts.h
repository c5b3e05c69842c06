// The handlers of ArtifactService. artifacts.proto gives their contracts.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "server/cache/library.h"
#include "server/rpc/call.h"
#include "telesym/v1/artifacts.pb.h"

namespace telesym {

// Thread-safe. `client` is the caller's network address.
class Artifacts {
 public:
  // Reads the next message of a stream; false at its end.
  using ReadUpload = absl::FunctionRef<bool(v1::UploadRequest&)>;
  // Writes the next message of a stream; false if nobody is listening.
  using WriteExport = absl::FunctionRef<bool(const v1::ExportBuildResponse&)>;

  Artifacts(Library& library, uint64_t max_upload_size)
      : library_(library), max_upload_size_(max_upload_size) {}

  absl::Status FindMissing(const v1::FindMissingRequest& request, const Call& call,
                           v1::FindMissingResponse& response) const;
  absl::Status Upload(ReadUpload read, const Call& call, const std::string& client,
                      v1::UploadResponse& response) const;
  absl::Status GetUploadOffset(const v1::GetUploadOffsetRequest& request,
                               v1::GetUploadOffsetResponse& response) const;
  absl::Status GetBuild(const v1::GetBuildRequest& request, const Call& call,
                        v1::GetBuildResponse& response) const;
  absl::Status ExportBuild(const v1::ExportBuildRequest& request, const Call& call,
                           WriteExport write) const;
  absl::Status ListBuilds(const v1::ListBuildsRequest& request,
                          v1::ListBuildsResponse& response) const;
  absl::Status DeleteBuild(const v1::DeleteBuildRequest& request, const std::string& client,
                           v1::DeleteBuildResponse& response) const;

 private:
  absl::Status Receive(const v1::UploadHeader& header, ReadUpload read, const Call& call,
                       const std::string& client, v1::UploadResponse& response) const;

  Library& library_;
  const uint64_t max_upload_size_;
};

}  // namespace telesym
