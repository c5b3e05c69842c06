// What the forms of a report are written with.
#pragma once

#include <functional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace telesym::cli {

// Passes text on in pieces, since a report can be far larger than its profile.
class Output {
 public:
  explicit Output(std::function<absl::Status(absl::string_view)> sink) : sink_(std::move(sink)) {}

  template <typename... Pieces>
  void Write(const Pieces&... pieces) {
    absl::StrAppend(&buffer_, pieces...);
    if (buffer_.size() >= kBufferSize) Flush().IgnoreError();
  }

  // False once the sink has failed. All text is then dropped.
  bool ok() const { return status_.ok(); }

  // Gives the first failure.
  absl::Status Flush() {
    if (ok()) status_ = sink_(buffer_);
    buffer_.clear();
    return status_;
  }

 private:
  static constexpr size_t kBufferSize = 1 << 16;

  std::function<absl::Status(absl::string_view)> sink_;
  std::string buffer_;
  absl::Status status_;
};

}  // namespace telesym::cli
