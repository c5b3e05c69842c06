// Takes off what logcat, Android Studio and terminals put around a message.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/crash/report.h"

namespace telesym::crash {

class LogLine {
 public:
  // `line` must outlive this, and have at most kMaxLineSize bytes.
  explicit LogLine(absl::string_view line);
  LogLine(const LogLine&) = delete;
  LogLine& operator=(const LogLine&) = delete;

  // Without colours, a known prefix or surrounding blanks.
  absl::string_view message() const { return message_; }
  // The same for all lines of one writer, as far as the prefix tells. Empty without a prefix.
  const std::string& writer() const { return writer_; }
  // Where a non-empty part of message() is in the original line.
  Span Locate(absl::string_view part) const;

 private:
  void Clean();
  void RemovePrefix();

  absl::string_view text_;
  absl::string_view message_;
  std::string writer_;
  // Used only if the line needs cleaning: the result, and where each of its bytes came from.
  std::string cleaned_;
  std::vector<uint32_t> origins_;
};

}  // namespace telesym::crash
