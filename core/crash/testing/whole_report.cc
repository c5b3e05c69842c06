#include "core/crash/testing/whole_report.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/status_macros.h"
#include "core/crash/parse.h"
#include "core/crash/proto_tombstone.h"

namespace telesym::crash {
namespace {

constexpr size_t kMaxWarnings = 20;

absl::StatusOr<Report> ParseText(Bytes file) {
  Report report;
  TextParser parser;
  size_t unreadable = 0;
  bool has_nul = false;
  RETURN_IF_ERROR(FeedLines(file, parser, [&](absl::string_view text, const Line& line) {
    has_nul = has_nul || absl::StrContains(text, '\0');
    if (line.kind == Line::Kind::kUnreadable && ++unreadable <= kMaxWarnings) {
      report.warnings.push_back(WarningFor(line));
    }
  }));
  if (unreadable > kMaxWarnings) {
    report.warnings.push_back(absl::StrCat(unreadable - kMaxWarnings, " more lines are not read"));
  }
  report.crashes = parser.Finish();
  if (report.crashes.empty() && has_nul) return NotAReport();
  return report;
}

}  // namespace

absl::StatusOr<Report> ParseReport(Bytes file) {
  RETURN_IF_ERROR(CheckReport(file));
  return IsProtoTombstone(file) ? ParseProtoTombstone(file) : ParseText(file);
}

}  // namespace telesym::crash
