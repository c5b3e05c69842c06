#include "client/cli/crash/report_reader.h"

#include <sys/stat.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/cli/input.h"
#include "core/base/status_macros.h"
#include "core/crash/report.h"

namespace telesym::cli {
namespace {

// A crash is logged in one burst, and its frames are evidence for each other.
constexpr absl::Duration kPause = absl::Milliseconds(50);
constexpr absl::Duration kLongestBurst = absl::Milliseconds(500);
// Even in empty lines, this is within the limit on a request's lines.
constexpr size_t kBurstSize = 400 << 10;
constexpr size_t kMaxLineMiB = 4;

absl::Status TooLarge() {
  return absl::ResourceExhaustedError(
      absl::StrCat("the report is larger than ", crash::kMaxReportSize >> 20,
                   " MiB; pipe a long log in, as with `cat FILE | telesym crash -`"));
}

}  // namespace

absl::Status ReportReader::ReadMore() {
  ASSIGN_OR_RETURN(const std::string more, ReadSome(fd_));
  ended_ = more.empty();
  bytes_ += more;
  return absl::OkStatus();
}

absl::Status ReportReader::ReadBurst() {
  const absl::Time end = absl::Now() + kLongestBurst;
  while (!ended_ && bytes_.size() < kBurstSize && absl::Now() < end && InputIsReady(fd_, kPause)) {
    RETURN_IF_ERROR(ReadMore());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<std::string>> ReportReader::ReadWhole() {
  struct stat info = {};
  const bool regular = fstat(fd_, &info) == 0 && S_ISREG(info.st_mode);
  RETURN_IF_ERROR(ReadMore());
  // A tombstone's first field is its architecture or its fingerprint; 0x1f starts gzip.
  const bool binary = bytes_.find_first_of("\x08\x12\x1f") == 0;
  while ((regular || binary) && !ended_) {
    RETURN_IF_ERROR(ReadMore());
    if (bytes_.size() > crash::kMaxReportSize) return TooLarge();
  }
  RETURN_IF_ERROR(ReadBurst());
  if (!ended_) return std::nullopt;
  return std::exchange(bytes_, "");
}

absl::StatusOr<std::string> ReportReader::NextLines(absl::Duration wait) {
  if (bytes_.empty() && InputIsReady(fd_, wait)) RETURN_IF_ERROR(ReadBurst());
  std::string text;
  const auto decode = [&](absl::string_view bytes) {
    for (const std::string& line : decoder_.Feed(bytes)) absl::StrAppend(&text, line, "\n");
  };
  if (!bytes_.empty()) decode(std::exchange(bytes_, ""));
  if (ended_) decode("");
  if (decoder_.pending_size() > kMaxLineMiB << 20) {
    return absl::ResourceExhaustedError(
        absl::StrCat("a line is longer than ", kMaxLineMiB, " MiB"));
  }
  return text;
}

}  // namespace telesym::cli
