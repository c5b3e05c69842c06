#include "client/cli/uploaded_builds.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "client/cli/console.h"
#include "client/cli/format.h"

namespace telesym::cli {
namespace {

bool IsIndexed(const v1::Build& build) { return build.index().status() == v1::MODULE_STATUS_OK; }

// Even a fully stripped program has these, so they must not pass for its names.
bool HasOnlyExports(const v1::IndexSummary& index) {
  return index.has_names() && index.symbol_source() <= v1::SYMBOL_SOURCE_DYNAMIC_SYMBOLS;
}

std::string Label(const v1::Build& build) {
  return absl::StrCat(build.id(), " (", FileNames(build), ")");
}

std::string Lacks(const v1::Build& build) {
  return absl::StrJoin(
      build.index().missing(), ", ",
      [](std::string* out, const v1::MissingSupplements& missing) { out->append(Name(missing)); });
}

Row ToRow(const v1::Build& build, bool with_lacks) {
  const v1::IndexSummary& index = build.index();
  const auto or_dash = [](const std::string& text) { return text.empty() ? "-" : text; };
  Row row = {build.id(), ArchitectureCell(build)};
  for (const bool has : {index.has_names(), index.has_lines(), index.has_inlined_frames()}) {
    const char* cell = IsIndexed(build) ? YesNo(has) : "?";
    row.emplace_back(HasOwnCode(build) ? cell : "-");
  }
  if (HasOnlyExports(index)) row[2] = "exports";
  if (IsDex(build)) row[4] = "-";
  if (with_lacks) row.push_back(or_dash(Lacks(build)));
  row.push_back(FileNames(build));
  return row;
}

// Why the build does not meet the requirement; empty if it does.
std::string Shortfall(const v1::Build& build, Requirement requirement) {
  if (!IsIndexed(build)) return "is not indexed";
  const v1::IndexSummary& index = build.index();
  const auto unless = [&](bool has, absl::string_view what) {
    if (has) return std::string();
    return absl::StrCat("has no ", what, index.missing().empty() ? "" : "; it lacks ",
                        Lacks(build));
  };
  if (requirement == Requirement::kNames && HasOnlyExports(index)) {
    return unless(false, "names but its exports");
  }
  if (requirement == Requirement::kNames) return unless(index.has_names(), "names");
  // R8 moves a DEX file's lines and inlined frames to its mapping.
  if (IsDex(build)) return "";
  // Without these, some lines and inlined frames are there and others are not.
  const bool partial = std::ranges::any_of(index.missing(), [](const auto& missing) {
    return missing.kind() == "dwz" || missing.kind() == "dwo";
  });
  if (partial) return "lacks " + Lacks(build);
  if (requirement == Requirement::kLines) return unless(index.has_lines(), "lines");
  return unless(index.has_inlined_frames(), "inlined frames");
}

}  // namespace

absl::StatusOr<Requirement> ParseRequirement(absl::string_view text) {
  if (text == "names") return Requirement::kNames;
  if (text == "lines") return Requirement::kLines;
  if (text == "inlined") return Requirement::kInlined;
  return absl::InvalidArgumentError(absl::StrCat("\"", text, "\" is not names, lines or inlined"));
}

void UploadedBuilds::Add(const v1::UploadResponse& response) {
  ++responses_;
  for (const v1::Build& build : response.builds()) {
    const auto [position, is_new] = positions_.try_emplace(build.id(), entries_.size());
    if (is_new) entries_.emplace_back();
    entries_[position->second] = {build, responses_};
  }
}

void UploadedBuilds::ForgetOutdated() {
  for (auto& [build, response] : entries_) {
    const bool complete = IsIndexed(build) && build.index().missing().empty();
    if (!complete && response < responses_) build.clear_index();
  }
}

absl::Status UploadedBuilds::Refresh(const client::Client& client, bool wait) {
  absl::Status status;
  for (auto& [build, response] : entries_) {
    if (build.has_index()) continue;
    absl::StatusOr<v1::Build> now = client.GetBuild(build.id(), wait);
    if (absl::IsUnavailable(now.status())) return now.status();
    status.Update(now.status());
    if (now.ok()) build = *std::move(now);
  }
  return status;
}

absl::Status UploadedBuilds::Print() const {
  const bool with_lacks = std::ranges::any_of(
      entries_, [](const Entry& entry) { return !entry.build.index().missing().empty(); });
  std::vector<Row> rows = {{"ID", "ARCH", "NAMES", "LINES", "INLINED"}};
  if (with_lacks) rows[0].emplace_back("LACKS");
  rows[0].emplace_back("FILES");
  size_t supplements = 0;
  for (const auto& [build, response] : entries_) {
    for (const std::string& warning : build.index().warnings()) Warn("warning: " + warning);
    if (build.supplement()) {
      ++supplements;
    } else {
      rows.push_back(ToRow(build, with_lacks));
    }
  }
  std::string text = rows.size() > 1 ? Table(std::move(rows)) : "";
  if (supplements > 0) {
    absl::StrAppend(&text, Count(supplements, "supplement"), " (dwz, .dwo or .dwp) stored\n");
  }
  return cli::Print(text);
}

absl::Status UploadedBuilds::CheckIndexed() const {
  size_t count = 0;
  for (const auto& [build, response] : entries_) {
    if (IsIndexed(build) || !build.has_index() || build.supplement()) continue;
    ++count;
    Warn(absl::StrCat(Label(build), " is ", Name(build.index().status()), ": ",
                      build.index().message()));
  }
  if (count == 0) return absl::OkStatus();
  return absl::UnknownError(Count(count, "build") + " stored, but not indexed");
}

absl::Status UploadedBuilds::Check(Requirement requirement) const {
  size_t count = 0;
  for (const auto& [build, response] : entries_) {
    const std::string shortfall = HasOwnCode(build) ? Shortfall(build, requirement) : "";
    if (shortfall.empty()) continue;
    ++count;
    Warn(absl::StrCat(Label(build), " ", shortfall));
  }
  if (count == 0) return absl::OkStatus();
  return absl::UnknownError("--require is not met by " + Count(count, "build"));
}

}  // namespace telesym::cli
