// Turns the paths given to `telesym upload` into the files to send.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace telesym::cli {

struct FoundFiles {
  // Each file once, however many links lead to it; a directory's in the order of their names.
  std::vector<std::string> paths;
  // Entries of directories that are not files of a known format.
  size_t skipped = 0;
  // What could not be read.
  std::vector<absl::Status> errors;
};

// A path that is not a directory is taken whatever it holds. Inside a directory, links to files are
// followed and links to directories are not, so the search neither loops nor leaves the tree.
FoundFiles FindFiles(const std::vector<std::string>& paths);

}  // namespace telesym::cli
