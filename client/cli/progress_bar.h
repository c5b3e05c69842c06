// Shows how one file's upload is going, once it has taken long enough to matter.
#pragma once

#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "client/cpp/options.h"

namespace telesym::cli {

class ProgressBar {
 public:
  explicit ProgressBar(std::string name) : name_(std::move(name)) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void Update(const client::UploadProgress& progress);

 private:
  const std::string name_;
  absl::Time next_draw_ = absl::Now() + absl::Milliseconds(500);
  client::UploadProgress::Phase phase_ = client::UploadProgress::Phase::kHashing;
};

}  // namespace telesym::cli
