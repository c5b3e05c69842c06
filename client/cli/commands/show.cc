// `telesym show`.

#include <utility>

#include "absl/strings/str_join.h"
#include "client/cli/command.h"
#include "client/cli/console.h"
#include "client/cli/file_id.h"
#include "client/cli/format.h"
#include "client/cpp/client.h"
#include "core/base/module_id.h"
#include "core/base/status_macros.h"
#include "proto/json_line.h"

namespace telesym::cli {
namespace {

void AddIndex(const v1::Build& build, std::vector<Row>& rows) {
  const v1::IndexSummary& index = build.index();
  rows.push_back({"Status", Name(index.status())});
  if (index.status() != v1::MODULE_STATUS_OK) return rows.push_back({"Cause", index.message()});
  const bool symbols = index.symbol_source() != v1::SYMBOL_SOURCE_UNSPECIFIED;
  const bool layout = index.layout_source() != v1::LAYOUT_SOURCE_UNSPECIFIED;
  rows.push_back({"Symbols", symbols ? Name(index.symbol_source()) : "none"});
  if (!IsMapping(build)) {
    rows.push_back({"Layout", layout ? Name(index.layout_source()) : "unknown"});
    rows.push_back({"Names", YesNo(index.has_names())});
    rows.push_back({"Lines", YesNo(index.has_lines())});
    if (!IsDex(build)) rows.push_back({"Inlined frames", YesNo(index.has_inlined_frames())});
  }
  rows.push_back({"Index size", ByteSize(index.size())});
  for (const v1::MissingSupplements& missing : index.missing()) {
    const char* label = missing.count() == 1 ? " (ID " : " (first ID ";
    rows.push_back({"Lacks", absl::StrCat(Name(missing), label, missing.first_id(), ")")});
  }
  for (const std::string& warning : index.warnings()) rows.push_back({"Warning", warning});
}

void AddFile(const v1::BuildFile& file, std::vector<Row>& rows) {
  const std::string time = absl::FormatTime(
      "%F %T UTC", absl::FromUnixSeconds(file.upload_time().seconds()), absl::UTCTimeZone());
  rows.emplace_back();
  rows.push_back({"File", file.name()});
  rows.push_back({"Format", file.format()});
  if (!file.contents().empty()) rows.push_back({"Contents", absl::StrJoin(file.contents(), ", ")});
  rows.push_back({"Size", ByteSize(file.size())});
  rows.push_back({"SHA-256", file.sha256()});
  // The daemon does not say who uploaded the shared tenant's files.
  const char* from = file.uploader().empty() ? "" : " from ";
  rows.push_back(
      {file.contributed() ? "Contributed" : "Uploaded", absl::StrCat(time, from, file.uploader())});
  if (!file.token_name().empty()) rows.push_back({"Token", file.token_name()});
}

void AddMember(const v1::BuildMember& member, std::vector<Row>& rows) {
  rows.emplace_back();
  rows.push_back({"Member", member.name()});
  rows.push_back(member.id().empty() ? Row{"Refused", member.error()} : Row{"Build", member.id()});
  rows.push_back(
      {"Offset", member.has_file_offset() ? Hex(member.file_offset()) : "none (compressed)"});
  rows.push_back({"Size", ByteSize(member.size())});
}

// The mappings that the build's DEX code names, and the one that is tied to it.
absl::StatusOr<std::vector<Row>> MappingRows(const client::Client& client, const v1::Build& build) {
  std::vector<Row> rows;
  const auto add = [&](const std::string& alias, bool tied) {
    const absl::StatusOr<v1::Build> mapping = client.GetBuild(alias, /*wait=*/false);
    const std::string label = tied ? "tied by --for" : alias;
    if (mapping.ok()) {
      rows.push_back({"Mapping", absl::StrCat(label, ", stored as ", mapping->id(), " (",
                                              FileNames(*mapping), ")")});
    } else if (absl::IsNotFound(mapping.status())) {
      if (!tied) rows.push_back({"Mapping", label + ", not stored"});
    } else if (absl::IsUnavailable(mapping.status())) {
      return mapping.status();
    } else {
      rows.push_back({"Mapping", absl::StrCat(label, ": ", mapping.status().message())});
    }
    return absl::OkStatus();
  };
  for (const std::string& alias : build.mapping_ids()) RETURN_IF_ERROR(add(alias, false));
  ASSIGN_OR_RETURN(const ModuleId id, ModuleId::Parse(build.id()));
  if (const auto tie = MappingTiedTo(id)) RETURN_IF_ERROR(add(tie->ToString(), true));
  return rows;
}

std::string Describe(const v1::Build& build, const std::vector<Row>& mappings) {
  std::vector<Row> rows = {{"ID", build.id()}};
  if (!build.architecture().empty()) rows.push_back({"Architecture", build.architecture()});
  for (const std::string& alias : build.aliases()) rows.push_back({"Alias", alias});
  if (build.supplement()) rows.push_back({"Supplement", "it only completes other builds"});
  rows.insert(rows.end(), mappings.begin(), mappings.end());
  if (HasOwnCode(build) || IsMapping(build) || build.index().status() != v1::MODULE_STATUS_OK) {
    AddIndex(build, rows);
  }
  for (const v1::BuildFile& file : build.files()) AddFile(file, rows);
  for (const v1::BuildMember& member : build.members()) AddMember(member, rows);
  return Table(std::move(rows));
}

class Show final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.Operand("ID", id_, "The build's ID, an alias, or one of its files");
    syntax.Flag("--json", json_, "Print a telesym.v1.Build");
    syntax.Flag("--no-wait", no_wait_, "Do not wait for a build that is being indexed");
    syntax.UseDaemon();
  }

  absl::Status Prepare() override {
    ASSIGN_OR_RETURN(id_, IdOfArgument(id_));
    return absl::OkStatus();
  }

  absl::Status Run(const client::ClientOptions& daemon) override {
    ASSIGN_OR_RETURN(const client::Client client, client::Client::Create(daemon));
    ASSIGN_OR_RETURN(const v1::Build build, client.GetBuild(id_, !no_wait_));
    if (!json_) {
      ASSIGN_OR_RETURN(const std::vector<Row> mappings, MappingRows(client, build));
      return Print(Describe(build, mappings));
    }
    return Print(JsonLine(build));
  }

 private:
  std::string id_;
  bool json_ = false;
  bool no_wait_ = false;
};

const Registration kRegistration({
    .name = "show",
    .summary = "Describe a build: its files, and what they can answer",
    .details = R"(Example:
  telesym show build/app)",
    .create = Create<Show>,
});

}  // namespace
}  // namespace telesym::cli
