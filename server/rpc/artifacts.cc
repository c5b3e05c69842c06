#include "server/rpc/artifacts.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "core/base/text.h"
#include "google/protobuf/util/time_util.h"
#include "server/rpc/module_lookup.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

constexpr int kMaxIds = 10'000;
constexpr size_t kMaxNameSize = 1024;
constexpr uint32_t kDefaultPageSize = 100;
constexpr uint32_t kMaxPageSize = 1000;

// In lower case.
absl::StatusOr<std::string> CheckedDigest(const std::string& text) {
  const absl::StatusOr<ModuleId> id = ModuleId::Parse("sha256:" + text);
  if (!id.ok()) return absl::InvalidArgumentError("sha256 must be 64 hex digits");
  return absl::BytesToHexString(id->value());
}

Provenance ProvenanceNow(const std::string& client) {
  Provenance provenance;
  provenance.set_client(ValidUtf8(client));
  *provenance.mutable_time() = google::protobuf::util::TimeUtil::GetCurrentTime();
  return provenance;
}

void Describe(const BuildRecord& build, v1::Build& out) {
  out.set_id(build.id.ToString());
  for (const ModuleId& alias : build.Aliases()) out.add_aliases(alias.ToString());
  for (const FileRecord& record : build.files) {
    if (out.architecture().empty()) out.set_architecture(record.facts().architecture());
    v1::BuildFile& file = *out.add_files();
    file.set_name(record.name());
    file.set_sha256(record.sha256());
    file.set_size(record.size());
    file.set_format(record.facts().format());
    *file.mutable_contents() = record.facts().contents();
    *file.mutable_upload_time() = record.provenance().time();
    file.set_uploader(record.provenance().client());
  }
}

void Summarize(const std::optional<BuildOrError>& build, v1::IndexSummary& out) {
  const v1::ModuleResult result = ResultOf(build);
  out.set_status(result.status());
  out.set_message(result.message());
  if (result.status() != v1::MODULE_STATUS_OK) return;
  const OpenBuild& open = ***build;
  const index_format::Properties& properties = open.index.properties();
  out.set_generation(result.generation());
  out.set_symbol_source(result.symbol_source());
  out.set_layout_source(ToApi(properties.layout_source));
  out.set_has_names(properties.has_names != 0);
  out.set_has_lines(properties.has_lines != 0);
  out.set_has_inlined_frames(properties.has_inlined_frames != 0);
  out.set_size(open.index.size());
  for (const OpenBuild::LeftOut& file : open.left_out) {
    out.add_warnings(absl::StrCat(file.name, ": left out: ", file.cause.message()));
  }
  for (const std::string& warning : open.index.Warnings()) out.add_warnings(ValidUtf8(warning));
}

}  // namespace

absl::Status Artifacts::FindMissing(const v1::FindMissingRequest& request, const Call& call,
                                    v1::FindMissingResponse& response) const {
  if (request.ids_size() > kMaxIds) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the request has more IDs than the limit of %d; split it", kMaxIds));
  }
  for (const std::string& text : request.ids()) {
    if (call.cancelled()) return absl::CancelledError("the call was cancelled");
    ASSIGN_OR_RETURN(const ModuleId id, ModuleId::Parse(text));
    const absl::Status found = library_.catalog().Find(id).status();
    if (absl::IsUnavailable(found)) return found;
    if (absl::IsNotFound(found) || absl::IsDataLoss(found)) response.add_missing_ids(text);
  }
  return absl::OkStatus();
}

absl::Status Artifacts::Upload(ReadUpload read, const Call& call, const std::string& client,
                               v1::UploadResponse& response) const {
  v1::UploadRequest first;
  if (!read(first) || !first.has_header()) {
    return absl::InvalidArgumentError("an upload must start with its header");
  }
  const std::string& name = first.header().name();
  if (name.empty() || name.size() > kMaxNameSize) {
    return absl::InvalidArgumentError(
        absl::StrFormat("an upload needs a name of 1 to %d bytes", kMaxNameSize));
  }
  const absl::Status status = About(name, Receive(first.header(), read, call, client, response));
  if (!status.ok()) spdlog::warn("refused {}", Printable(status.message()));
  return status;
}

absl::Status Artifacts::Receive(const v1::UploadHeader& header, ReadUpload read, const Call& call,
                                const std::string& client, v1::UploadResponse& response) const {
  if (header.size() > max_upload_size_) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("its %d bytes pass the limit of %d; raise telesymd's --max-upload-size",
                        header.size(), max_upload_size_));
  }
  FileRecord file;
  file.set_name(header.name());
  file.set_size(header.size());
  ASSIGN_OR_RETURN(*file.mutable_sha256(), CheckedDigest(header.sha256()));
  ASSIGN_OR_RETURN(UploadSpool spool, library_.BeginUpload(file, header.offset()));
  for (v1::UploadRequest message; read(message);) {
    if (message.has_header()) return absl::InvalidArgumentError("its header came twice");
    RETURN_IF_ERROR(spool.Append(message.data()));
  }
  ASSIGN_OR_RETURN(const File contents, std::move(spool).Finish());

  *file.mutable_provenance() = ProvenanceNow(client);
  const Library::AddOptions options = {.replace = header.replace(), .wait = !header.no_wait()};
  ASSIGN_OR_RETURN(const Library::Added added,
                   library_.Add(contents, std::move(file), options, call.cancelled));
  spdlog::info("stored {} in {}", Printable(header.name()), added.build.id.ToString());
  response.set_already_stored(added.already_stored);
  v1::Build& build = *response.add_builds();
  Describe(added.build, build);
  std::optional<BuildOrError> index;
  if (options.wait) index = library_.OpenUncached(added.build, call.cancelled);
  Summarize(index, *build.mutable_index());
  return absl::OkStatus();
}

absl::Status Artifacts::GetUploadOffset(const v1::GetUploadOffsetRequest& request,
                                        v1::GetUploadOffsetResponse& response) const {
  ASSIGN_OR_RETURN(const std::string sha256, CheckedDigest(request.sha256()));
  ASSIGN_OR_RETURN(const uint64_t offset, library_.SavedUploadSize(sha256));
  response.set_offset(offset);
  return absl::OkStatus();
}

absl::Status Artifacts::GetBuild(const v1::GetBuildRequest& request, const Call& call,
                                 v1::GetBuildResponse& response) const {
  ASSIGN_OR_RETURN(const ModuleId id, ModuleId::Parse(request.id()));
  ASSIGN_OR_RETURN(const BuildRecord build, library_.catalog().Find(id));
  Describe(build, *response.mutable_build());
  // The index is that of the files just listed, which the cache's might not be.
  std::optional<BuildOrError> index = library_.OpenIfIndexed(build);
  if (!index) {
    const BuildCache::Ticket ticket = library_.Reopen(build.id);
    index =
        call.Await(ticket, call.EndOfWait(request.wait() ? Call::kMaxWait : absl::ZeroDuration()));
  }
  Summarize(index, *response.mutable_build()->mutable_index());
  return absl::OkStatus();
}

absl::Status Artifacts::ListBuilds(const v1::ListBuildsRequest& request,
                                   v1::ListBuildsResponse& response) const {
  std::optional<ModuleId> after;
  if (!request.page_token().empty()) {
    const absl::StatusOr<ModuleId> id = ModuleId::Parse(request.page_token());
    if (!id.ok()) return absl::InvalidArgumentError("page_token did not come from ListBuilds");
    after = *id;
  }
  const uint32_t size =
      request.page_size() == 0 ? kDefaultPageSize : std::min(request.page_size(), kMaxPageSize);
  // One more than a page tells whether this is the last.
  ASSIGN_OR_RETURN(std::vector<BuildRecord> builds, library_.catalog().List(after, size + 1));
  if (builds.size() > size) {
    builds.pop_back();
    response.set_next_page_token(builds.back().id.ToString());
  }
  for (const BuildRecord& build : builds) Describe(build, *response.add_builds());
  return absl::OkStatus();
}

absl::Status Artifacts::DeleteBuild(const v1::DeleteBuildRequest& request,
                                    const std::string& client,
                                    v1::DeleteBuildResponse& response) const {
  ASSIGN_OR_RETURN(const ModuleId id, ModuleId::Parse(request.id()));
  ASSIGN_OR_RETURN(const ModuleId deleted, library_.Delete(id, ProvenanceNow(client)));
  spdlog::info("deleted {}", deleted.ToString());
  response.set_id(deleted.ToString());
  return absl::OkStatus();
}

}  // namespace telesym
