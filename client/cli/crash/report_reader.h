// Reads a report whole if it can be had at once, and otherwise a burst of lines at a time.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "core/base/line_decoder.h"

namespace telesym::cli {

class ReportReader {
 public:
  explicit ReportReader(int fd) : fd_(fd) {}

  // Call it first. Returns the bytes of a regular file, of a protobuf tombstone, or of a pipe that
  // ends with its first burst. Otherwise it returns nothing, and NextLines has them.
  absl::StatusOr<std::optional<std::string>> ReadWhole();

  // The whole lines of the next burst, in UTF-8; none if `wait` passes first.
  absl::StatusOr<std::string> NextLines(absl::Duration wait);
  bool ended() const { return ended_; }

 private:
  absl::Status ReadMore();
  absl::Status ReadBurst();

  const int fd_;
  std::string bytes_;
  bool ended_ = false;
  LineDecoder decoder_;
};

}  // namespace telesym::cli
