// `telesym upload`.

#include <filesystem>
#include <map>
#include <utility>

#include "absl/strings/str_join.h"
#include "client/cli/command.h"
#include "client/cli/console.h"
#include "client/cli/file_finder.h"
#include "client/cli/file_id.h"
#include "client/cli/format.h"
#include "client/cli/progress_bar.h"
#include "client/cpp/client.h"
#include "core/base/module_id.h"
#include "core/base/status_macros.h"

namespace telesym::cli {
namespace {

Row ToRow(const v1::Build& build) {
  const v1::IndexSummary& index = build.index();
  Row row = {build.id(), build.architecture()};
  for (const bool has : {index.has_names(), index.has_lines(), index.has_inlined_frames()}) {
    row.emplace_back(index.status() == v1::MODULE_STATUS_OK ? YesNo(has) : "?");
  }
  row.push_back(absl::StrJoin(build.files(), ", ", [](std::string* out, const v1::BuildFile& file) {
    out->append(file.name());
  }));
  return row;
}

class Upload final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.Operands("PATH", Syntax::Need::kRequired, paths_, "Files, and directories to search");
    syntax.Option("--id", "ID", id_, "The build ID of a file that carries none");
    syntax.Flag("--no-wait", no_wait_, "Return once the files are stored, before they are indexed");
    syntax.Flag("--replace", replace_, "Drop the files that these builds had before");
    syntax.UseDaemon(absl::Minutes(10));
  }

  absl::Status Prepare() override {
    if (id_.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const ModuleId id, About("--id", ModuleId::Parse(id_)));
    id_ = id.ToString();
    return absl::OkStatus();
  }

  absl::Status Run(const client::ClientOptions& daemon) override {
    ASSIGN_OR_RETURN(const client::Client client, client::Client::Create(daemon));
    const FoundFiles found = FindFiles(paths_);
    for (const absl::Status& error : found.errors) Fail(error);
    for (const std::string& path : found.paths) {
      absl::Status status = Send(client, path);
      // The other files would only fail in the same way.
      if (absl::IsUnavailable(status) || absl::IsUnimplemented(status)) {
        RETURN_IF_ERROR(PrintBuilds());
        return status;
      }
      if (!status.ok()) Fail(status);
    }
    Summarize(found.skipped);
    RETURN_IF_ERROR(PrintBuilds());
    if (failed_ > 0) return absl::UnknownError(Count(failed_, "file") + " could not be uploaded");
    if (found.paths.empty()) return absl::NotFoundError("no file of a known format was found");
    return CheckIndexed();
  }

 private:
  void Fail(const absl::Status& status) {
    ++failed_;
    Warn(status.message());
  }

  absl::Status Send(const client::Client& client, const std::string& path) {
    ProgressBar bar(std::filesystem::path(path).filename());
    client::UploadOptions options;
    options.id = id_;
    options.wait = !no_wait_;
    options.on_progress = [&](const client::UploadProgress& progress) { bar.Update(progress); };
    if (replace_) {
      // Only a build's first file replaces it, or the second would drop the first.
      ASSIGN_OR_RETURN(const std::string id, id_.empty() ? IdOfFile(path) : id_);
      options.replace = !builds_.contains(id);
    }
    ASSIGN_OR_RETURN(const v1::UploadResponse response, client.Upload(path, options));
    ++(response.already_stored() && !options.replace ? already_stored_ : uploaded_);
    for (const v1::Build& build : response.builds()) builds_[build.id()] = build;
    for (const std::string& error : response.member_errors()) {
      Fail(absl::InvalidArgumentError(absl::StrCat(path, "!/", error)));
    }
    return absl::OkStatus();
  }

  void Summarize(size_t skipped) const {
    std::string text = Count(uploaded_, "file") + " uploaded";
    if (already_stored_ > 0) absl::StrAppend(&text, ", ", already_stored_, " already stored");
    if (skipped > 0) absl::StrAppend(&text, ", ", skipped, " skipped (no known format)");
    Note(text);
  }

  absl::Status PrintBuilds() const {
    if (builds_.empty()) return absl::OkStatus();
    std::vector<Row> rows = {{"ID", "ARCH", "NAMES", "LINES", "INLINED", "FILES"}};
    for (const auto& [id, build] : builds_) {
      rows.push_back(ToRow(build));
      for (const std::string& warning : build.index().warnings()) Warn("warning: " + warning);
    }
    return Print(Table(std::move(rows)));
  }

  absl::Status CheckIndexed() const {
    size_t count = 0;
    for (const auto& [id, build] : builds_) {
      if (no_wait_ || build.index().status() == v1::MODULE_STATUS_OK) continue;
      ++count;
      Warn(absl::StrCat(id, " is ", Name(build.index().status()), ": ", build.index().message()));
    }
    if (count == 0) return absl::OkStatus();
    return absl::UnknownError(Count(count, "build") + " stored, but not indexed");
  }

  std::vector<std::string> paths_;
  std::string id_;
  bool no_wait_ = false;
  bool replace_ = false;

  size_t uploaded_ = 0;
  size_t already_stored_ = 0;
  size_t failed_ = 0;
  // By ID, as the last of its files left each.
  std::map<std::string, v1::Build> builds_;
};

const Registration kRegistration({
    .name = "upload",
    .summary = "Store programs, libraries and debug files",
    .details = R"(Files with one ID are merged into one build, in any order. What the daemon already
has is not sent again, and an interrupted upload resumes. In a directory, files of no
known format are skipped. A bad file is reported, and the rest go on.

Examples:
  telesym upload app.debug
  telesym upload build/ /usr/lib/debug/.build-id/
  telesym upload --replace app app.debug)",
    .create = Create<Upload>,
});

}  // namespace
}  // namespace telesym::cli
