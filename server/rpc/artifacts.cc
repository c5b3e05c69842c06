// The handlers that store builds and look after them.

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "core/gsym/writer.h"
#include "google/protobuf/util/time_util.h"
#include "server/rpc/describe.h"
#include "server/rpc/method.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

constexpr size_t kMaxNameSize = 1024;
constexpr uint32_t kDefaultPageSize = 100;
constexpr uint32_t kMaxPageSize = 1000;

// In lower case.
absl::StatusOr<std::string> CheckedDigest(const std::string& text) {
  const absl::StatusOr<ModuleId> id = ModuleId::Parse("sha256:" + text);
  if (!id.ok()) return absl::InvalidArgumentError("sha256 must be 64 hex digits");
  return absl::BytesToHexString(id->value());
}

Provenance ProvenanceNow(const Call& call) {
  Provenance provenance;
  provenance.set_client(ValidUtf8(call.client()));
  provenance.set_token_name(call.caller.name);
  provenance.set_contributed(!call.caller.May(kUploadScope));
  *provenance.mutable_time() = google::protobuf::util::TimeUtil::GetCurrentTime();
  return provenance;
}

absl::Status Receive(Library& library, const v1::UploadHeader& header, const Call& call,
                     Messages& messages, v1::UploadResponse& response) {
  const bool contributed = !call.caller.May(kUploadScope);
  if (contributed && (header.replace() || !header.mapping_for().empty())) {
    return absl::PermissionDeniedError(
        "replacing a build or tying a mapping needs the scope upload");
  }
  Intake::Options options = {.id = {}, .replace = header.replace(), .wait = !header.no_wait()};
  if (!header.id().empty()) {
    ASSIGN_OR_RETURN(options.id, ModuleId::Parse(header.id()));
  }
  for (const std::string& text : header.mapping_for()) {
    ASSIGN_OR_RETURN(const ModuleId apk, About("mapping_for", ModuleId::Parse(text)));
    const std::optional<ModuleId> tie = MappingTiedTo(apk);
    if (!tie) return absl::InvalidArgumentError("mapping_for takes only `apk:` IDs");
    options.ties.push_back(*tie);
  }
  FileRecord file;
  file.set_name(header.name());
  file.set_size(header.size());
  ASSIGN_OR_RETURN(*file.mutable_sha256(), CheckedDigest(header.sha256()));
  *file.mutable_provenance() = ProvenanceNow(call);
  ASSIGN_OR_RETURN(UploadSpool spool, library.BeginUpload(file, header.offset()));
  for (v1::UploadRequest message; messages.Read(message);) {
    if (message.has_header()) return absl::InvalidArgumentError("its header came twice");
    RETURN_IF_ERROR(spool.Append(message.data()));
  }
  ASSIGN_OR_RETURN(const File contents, std::move(spool).Finish());

  ASSIGN_OR_RETURN(const Intake::Added added,
                   library.intake().Add(contents, std::move(file), options, call.cancelled));
  spdlog::info("stored {} in {} for {}", Printable(header.name()), added.builds[0].id.ToString(),
               library.tenant());
  response.set_already_stored(added.already_stored);
  for (const BuildRecord& record : added.builds) {
    v1::Build& build = *response.add_builds();
    Describe(record, build);
    std::optional<BuildOrError> index;
    if (const auto& made = added.indexes.at(record.id.ToString())) {
      index = made;
    } else if (options.wait) {
      index = library.OpenUncached(record, call.cancelled);
    } else {
      library.Open(record.id);
    }
    Summarize(index, *build.mutable_index());
  }
  return absl::OkStatus();
}

absl::Status Upload(Library& library, const Call& call, Messages& messages) {
  v1::UploadRequest first;
  if (!messages.Read(first) || !first.has_header()) {
    return absl::InvalidArgumentError("an upload must start with its header");
  }
  const std::string& name = first.header().name();
  if (name.empty() || name.size() > kMaxNameSize) {
    return absl::InvalidArgumentError(
        absl::StrFormat("an upload needs a name of 1 to %d bytes", kMaxNameSize));
  }
  v1::UploadResponse response;
  absl::Status status = About(name, Receive(library, first.header(), call, messages, response));
  if (status.ok()) return WriteResponse(messages, response);
  spdlog::warn("refused {}", Printable(status.message()));
  return status;
}

absl::Status GetUploadOffset(Library& library, const v1::GetUploadOffsetRequest& request,
                             const Call& /*call*/, v1::GetUploadOffsetResponse& response) {
  ASSIGN_OR_RETURN(const std::string sha256, CheckedDigest(request.sha256()));
  ASSIGN_OR_RETURN(const uint64_t offset, library.SavedUploadSize(sha256));
  response.set_offset(offset);
  return absl::OkStatus();
}

absl::Status GetBuild(Library& library, const v1::GetBuildRequest& request, const Call& call,
                      v1::GetBuildResponse& response) {
  ASSIGN_OR_RETURN(const ModuleId id, ModuleId::Parse(request.id()));
  ASSIGN_OR_RETURN(const Library::Found found, library.Find(id));
  const BuildRecord& build = found.build;
  Describe(build, *response.mutable_build());
  if (found.holder != &library) {
    // Who uploads for the shared tenant is its own affair.
    for (v1::BuildFile& file : *response.mutable_build()->mutable_files()) {
      file.clear_uploader();
      file.clear_token_name();
    }
  }
  // The index is that of the files just listed, which the cache's might not be.
  std::optional<BuildOrError> index = found.holder->OpenIfIndexed(build);
  if (!index) {
    const BuildCache::Ticket ticket = found.holder->Reopen(build.id);
    index =
        call.Await(ticket, call.EndOfWait(request.wait() ? Call::kMaxWait : absl::ZeroDuration()));
  }
  Summarize(index, *response.mutable_build()->mutable_index());
  return absl::OkStatus();
}

absl::Status ExportBuild(Library& library, const Call& call, Messages& messages) {
  constexpr size_t kMessageSize = 1 << 20;
  v1::ExportBuildRequest request;
  RETURN_IF_ERROR(ReadRequest(messages, request));
  ASSIGN_OR_RETURN(const ModuleId asked, ModuleId::Parse(request.id()));
  const std::optional<BuildOrError> loaded =
      call.Await(library.Open(asked), call.EndOfWait(Call::kMaxWait));
  if (!loaded) return absl::UnavailableError("the build is being indexed; ask again");
  ASSIGN_OR_RETURN(const std::shared_ptr<const OpenBuild> build, *loaded);
  if (build->is_apk) {
    return absl::FailedPreconditionError("an APK has no symbols of its own; export its libraries");
  }
  if (build->index.properties().address_base != AddressBase::kLinked) {
    return absl::FailedPreconditionError(
        "Gsym needs addresses as linked, which the stored files do not give; upload the binary");
  }
  ASSIGN_OR_RETURN(const ModuleId id, ModuleId::Parse(build->id));
  ASSIGN_OR_RETURN(const std::string gsym,
                   gsym::Write(build->index, id.kind() == ModuleId::Kind::kGnu ? id.value() : ""));
  v1::ExportBuildResponse message;
  for (size_t offset = 0; offset < gsym.size(); offset += kMessageSize) {
    message.set_data(gsym.substr(offset, kMessageSize));
    RETURN_IF_ERROR(WriteResponse(messages, message));
  }
  return absl::OkStatus();
}

absl::Status ListBuilds(Library& library, const v1::ListBuildsRequest& request,
                        const Call& /*call*/, v1::ListBuildsResponse& response) {
  std::optional<ModuleId> after;
  if (!request.page_token().empty()) {
    const absl::StatusOr<ModuleId> id = ModuleId::Parse(request.page_token());
    if (!id.ok()) return absl::InvalidArgumentError("page_token did not come from ListBuilds");
    after = *id;
  }
  const uint32_t size =
      request.page_size() == 0 ? kDefaultPageSize : std::min(request.page_size(), kMaxPageSize);
  // One more than a page tells whether this is the last.
  ASSIGN_OR_RETURN(std::vector<BuildRecord> builds, library.catalog().List(after, size + 1));
  if (builds.size() > size) {
    builds.pop_back();
    response.set_next_page_token(builds.back().id.ToString());
  }
  for (const BuildRecord& build : builds) {
    v1::Build& out = *response.add_builds();
    Describe(build, out);
    out.clear_members();
  }
  return absl::OkStatus();
}

absl::Status DeleteBuild(Library& library, const v1::DeleteBuildRequest& request, const Call& call,
                         v1::DeleteBuildResponse& response) {
  ASSIGN_OR_RETURN(const ModuleId id, ModuleId::Parse(request.id()));
  ASSIGN_OR_RETURN(const ModuleId deleted, library.Delete(id, ProvenanceNow(call)));
  spdlog::info("deleted {} for {}", deleted.ToString(), library.tenant());
  response.set_id(deleted.ToString());
  return absl::OkStatus();
}

const MethodRegistration kMethods = {
    {v1::UploadRequest::descriptor, Upload},           Unary(GetUploadOffset), Unary(GetBuild),
    {v1::ExportBuildRequest::descriptor, ExportBuild}, Unary(ListBuilds),      Unary(DeleteBuild),
};

}  // namespace
}  // namespace telesym
