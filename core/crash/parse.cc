#include "core/crash/parse.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/line_decoder.h"
#include "core/base/status_macros.h"
#include "core/crash/text_parser.h"

namespace telesym::crash {

absl::Status CheckReport(Bytes file) {
  if (file.size() > kMaxReportSize) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the report is larger than ", kMaxReportSize >> 20, " MiB; send the part with the crash"));
  }
  if (absl::StartsWith(AsText(file), "\x1f\x8b")) {
    return absl::InvalidArgumentError("the report is compressed with gzip; unpack it first");
  }
  if (absl::StartsWith(AsText(file), "PK\3\4")) {
    return absl::InvalidArgumentError(
        "the report is a ZIP file; unpack it first. A bug report's crashes are in "
        "FS/data/tombstones and FS/data/anr");
  }
  return absl::OkStatus();
}

absl::Status FeedLines(Bytes text, TextParser& parser,
                       absl::FunctionRef<void(absl::string_view, const Line&)> visit) {
  const auto feed = [&](const TextLine& own) -> absl::Status {
    if (own.number > kMaxReportLines) {
      return absl::ResourceExhaustedError(absl::StrCat("the report has more than ", kMaxReportLines,
                                                       " lines; send the part with the crash"));
    }
    ASSIGN_OR_RETURN(const Line line, parser.Feed(own.text));
    visit(own.text, line);
    return absl::OkStatus();
  };
  absl::Status status;
  DecodeLines(text, [&](const TextLine& own) {
    status = feed(own);
    return status.ok();
  });
  return status;
}

std::string WarningFor(const Line& unreadable) {
  return absl::StrCat("line ", unreadable.position.line, " is not read: ", unreadable.problem);
}

absl::Status NotAReport() {
  return absl::InvalidArgumentError(
      "the report is binary but no protobuf tombstone, or is UTF-16 with no byte-order mark");
}

}  // namespace telesym::crash
