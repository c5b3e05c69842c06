#include "core/crash/parse.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/line_decoder.h"
#include "core/base/status_macros.h"
#include "core/crash/proto_tombstone.h"
#include "core/crash/text_parser.h"

namespace telesym::crash {
namespace {

constexpr size_t kMaxWarnings = 20;

absl::StatusOr<Report> ParseText(Bytes file) {
  Report report;
  TextParser parser;
  size_t unreadable = 0;
  bool has_nul = false;
  const auto read = [&](const TextLine& text) -> absl::Status {
    if (text.number > kMaxReportLines) {
      return absl::ResourceExhaustedError(absl::StrCat("the report has more than ", kMaxReportLines,
                                                       " lines; send the part with the crash"));
    }
    has_nul = has_nul || absl::StrContains(text.text, '\0');
    ASSIGN_OR_RETURN(const Line line, parser.Feed(text.text));
    if (line.kind == Line::Kind::kUnreadable && ++unreadable <= kMaxWarnings) {
      report.warnings.push_back(absl::StrCat("line ", text.number, " is not read: ", line.problem));
    }
    return absl::OkStatus();
  };
  absl::Status status;
  DecodeLines(file, [&](const TextLine& text) {
    status = read(text);
    return status.ok();
  });
  RETURN_IF_ERROR(status);
  if (unreadable > kMaxWarnings) {
    report.warnings.push_back(absl::StrCat(unreadable - kMaxWarnings, " more lines are not read"));
  }
  report.crashes = parser.Finish();
  if (report.crashes.empty() && has_nul) {
    return absl::InvalidArgumentError(
        "the report is binary but no protobuf tombstone, or is UTF-16 with no byte-order mark");
  }
  return report;
}

}  // namespace

absl::StatusOr<Report> ParseReport(Bytes file) {
  if (file.size() > kMaxReportSize) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the report is larger than ", kMaxReportSize >> 20, " MiB; send the part with the crash"));
  }
  if (absl::StartsWith(AsText(file), "\x1f\x8b")) {
    return absl::InvalidArgumentError("the report is compressed with gzip; unpack it first");
  }
  return IsProtoTombstone(file) ? ParseProtoTombstone(file) : ParseText(file);
}

}  // namespace telesym::crash
