// Where profiles and messages go.
#pragma once

#include <filesystem>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace telesym::cli {

class Output {
 public:
  // Checks that profiles can be written at `path`, a file or a folder. In a `series`, each has the
  // time of its start in its name.
  static absl::StatusOr<Output> Create(const std::string& path, bool series);

  std::string PathAt(absl::Time start) const;

 private:
  Output(std::filesystem::path path, bool series) : path_(std::move(path)), series_(series) {}

  std::filesystem::path path_;
  bool series_;
};

inline constexpr char kDefaultOutput[] = "profile.pb.gz";

// A reader sees the old file or all of the new one. Only the owner may read it, since it tells
// where the kernel is.
absl::Status WriteAtomically(const std::string& path, absl::string_view contents);

// Warn, for any thread.
void Say(absl::string_view message);

}  // namespace telesym::cli
