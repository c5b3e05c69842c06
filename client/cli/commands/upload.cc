// `telesym upload`.

#include <filesystem>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "client/cli/command.h"
#include "client/cli/console.h"
#include "client/cli/file_finder.h"
#include "client/cli/file_id.h"
#include "client/cli/format.h"
#include "client/cli/progress_bar.h"
#include "client/cli/uploaded_builds.h"
#include "client/cpp/client.h"
#include "core/base/module_id.h"
#include "core/base/status_macros.h"

namespace telesym::cli {
namespace {

// From an `apk:` ID or a path.
absl::StatusOr<std::string> ApkId(const std::string& text) {
  if (absl::StartsWithIgnoreCase(absl::StripLeadingAsciiWhitespace(text), "apk:")) {
    ASSIGN_OR_RETURN(const ModuleId id, ModuleId::Parse(text));
    return id.ToString();
  }
  ASSIGN_OR_RETURN(const File file, File::Open(text));
  absl::StatusOr<std::string> id = IdOfFile(file);
  if (id.ok() && absl::StartsWith(*id, "apk:")) return id;
  return absl::InvalidArgumentError(absl::StrCat(
      text, " is not an APK", id.ok() ? "" : absl::StrCat(" (", id.status().message(), ")")));
}

// Uploads what the search finds, and keeps count.
class Sender final : public FileSink {
 public:
  // Each file's options start from `options`.
  Sender(const client::Client& client, const client::UploadOptions& options, UploadedBuilds& builds)
      : client_(client), options_(options), builds_(builds) {}

  absl::Status Take(const FoundFile& found) override {
    absl::Status status = About(found.path, Send(found));
    // The other files would only fail in the same way.
    if (absl::IsUnavailable(status) || absl::IsUnimplemented(status) ||
        absl::IsUnauthenticated(status) || denied_)
      return status;
    if (!status.ok()) Fail(status);
    return absl::OkStatus();
  }

  void Skip() override { ++skipped_; }

  void Fail(const absl::Status& error) override {
    ++failed_;
    Warn(error.message());
  }

  std::string Summary() const {
    std::string text = Count(uploaded_, "file") + " uploaded";
    if (already_stored_ > 0) absl::StrAppend(&text, ", ", already_stored_, " already stored");
    if (skipped_ > 0) absl::StrAppend(&text, ", ", skipped_, " skipped (no known format)");
    return text;
  }

  absl::Status Outcome() const {
    if (failed_ > 0) return absl::UnknownError(Count(failed_, "file") + " could not be uploaded");
    if (!options_.mapping_for.empty() && !found_mapping_) {
      return absl::NotFoundError("--for ties a mapping to an APK, and no mapping was found");
    }
    if (uploaded_ + already_stored_ > 0) return absl::OkStatus();
    return absl::NotFoundError("no linked program, library or symbol file was found");
  }

 private:
  absl::Status Send(const FoundFile& found) {
    ProgressBar bar(std::filesystem::path(found.name).filename());
    client::UploadOptions options = options_;
    options.name = found.name;
    options.on_progress = [&](const client::UploadProgress& progress) { bar.Update(progress); };
    if (!options.mapping_for.empty() && IsMappingFile(found.file)) {
      found_mapping_ = true;
    } else {
      options.mapping_for.clear();
    }
    if (options.replace) {
      // Only a build's first file replaces it, or the second would drop the first.
      ASSIGN_OR_RETURN(const std::string id,
                       options.id.empty() ? IdOfFile(found.file) : options.id);
      options.replace = !builds_.Contains(id);
    }
    absl::StatusOr<v1::UploadResponse> sent = client_.Upload(found.file, options);
    // The file is open, so it is the token that lacks a permission.
    denied_ = absl::IsPermissionDenied(sent.status());
    ASSIGN_OR_RETURN(const v1::UploadResponse response, std::move(sent));
    ++(response.already_stored() && !options.replace ? already_stored_ : uploaded_);
    builds_.Add(response);
    for (const v1::Build& build : response.builds()) {
      for (const v1::BuildMember& member : build.members()) {
        if (member.error().empty()) continue;
        Fail(absl::InvalidArgumentError(
            absl::StrCat(found.path, "!/", member.name(), ": ", member.error())));
      }
    }
    return absl::OkStatus();
  }

  const client::Client& client_;
  const client::UploadOptions& options_;
  UploadedBuilds& builds_;
  size_t uploaded_ = 0;
  size_t already_stored_ = 0;
  size_t skipped_ = 0;
  size_t failed_ = 0;
  bool found_mapping_ = false;
  bool denied_ = false;
};

class Upload final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.Operands("PATH", Syntax::Need::kRequired, paths_,
                    "Files, directories and archives; - for standard input");
    syntax.Option("--id", "ID", options_.id, "The build ID of a file that carries none");
    syntax.RepeatedOption("--for", "APK", apks_,
                          "Tie the mapping to this APK, a path or an ID; may be repeated");
    syntax.Option("--require", "WHAT", require_,
                  "Fail unless every build ends up with names, lines or inlined");
    syntax.Flag("--no-wait", no_wait_, "Return once the files are stored, before they are indexed");
    syntax.Flag("--replace", options_.replace, "Drop the files that these builds had before");
    syntax.CountOption("--max-members", limits_.members, "The most members of an archive");
    syntax.SizeOption("--max-member-size", limits_.member_size,
                      "The largest member of an archive, or stream");
    syntax.SizeOption("--max-inflated-size", limits_.total_size,
                      "The most that an archive may inflate to");
    syntax.UseDaemon(absl::Minutes(10));
  }

  absl::Status Prepare() override {
    options_.wait = !no_wait_;
    if (!options_.id.empty()) {
      ASSIGN_OR_RETURN(const ModuleId id, About("--id", ModuleId::Parse(options_.id)));
      options_.id = id.ToString();
    }
    for (const std::string& apk : apks_) {
      ASSIGN_OR_RETURN(options_.mapping_for.emplace_back(), About("--for", ApkId(apk)));
    }
    if (require_.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(requirement_, About("--require", ParseRequirement(require_)));
    if (!no_wait_) return absl::OkStatus();
    return absl::InvalidArgumentError("--require needs the index, so it cannot go with --no-wait");
  }

  absl::Status Run(const client::ClientOptions& daemon) override {
    ASSIGN_OR_RETURN(const client::Client client, client::Client::Create(daemon));
    UploadedBuilds builds;
    Sender sender(client, options_, builds);
    absl::Status status = FindFiles(paths_, limits_, sender);
    builds.ForgetOutdated();
    if (!status.ok()) {
      RETURN_IF_ERROR(builds.Print());
      return status;
    }
    status = builds.Refresh(client, options_.wait);
    Note(sender.Summary());
    RETURN_IF_ERROR(builds.Print());
    status.Update(sender.Outcome());
    status.Update(CheckTies(client));
    if (options_.wait) status.Update(builds.CheckIndexed());
    if (requirement_) status.Update(builds.Check(*requirement_));
    return status;
  }

 private:
  absl::Status CheckTies(const client::Client& client) const {
    for (const std::string& apk : options_.mapping_for) {
      const std::string tie = MappingTiedTo(ModuleId::Parse(apk).value()).value().ToString();
      const absl::Status found = client.GetBuild(tie, /*wait=*/false).status();
      if (!absl::IsFailedPrecondition(found)) continue;
      return About(apk + " is now tied to several mappings; delete the wrong ones", found);
    }
    return absl::OkStatus();
  }

  std::vector<std::string> paths_;
  std::vector<std::string> apks_;
  std::string require_;
  bool no_wait_ = false;

  client::UploadOptions options_;
  UnpackLimits limits_;
  std::optional<Requirement> requirement_;
};

const Registration kRegistration({
    .name = "upload",
    .summary = "Store programs, libraries, debug files, APKs and mappings",
    .details = R"(Files with one ID are merged into one build, in any order. What the daemon already
has is not sent again, and an interrupted upload resumes. Directories, zip and tar
archives, .deb and .rpm packages and compressed files are searched, and files of no
known format in them are skipped. A bad file is reported, and the rest go on.

An Android App Bundle, an .apks set and native-debug-symbols.zip are such archives.
An APK finds its R8 mapping by the marker in its DEX. If it has none, as with
ProGuard, tie the two with --for.

Examples:
  telesym upload app.debug
  telesym upload --require lines build/ app-dbgsym.deb
  telesym upload --id $KERNEL_BUILD_ID /proc/kallsyms
  telesym upload app.apk native-debug-symbols.zip mapping.txt
  telesym upload --for app.apk mapping.txt
  telesym upload --replace app app.debug)",
    .create = Create<Upload>,
});

}  // namespace
}  // namespace telesym::cli
