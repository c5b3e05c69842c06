// What the search for files to upload reports to.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "core/base/file.h"

namespace telesym::cli {

struct FoundFile {
  const File& file;
  // For messages, as in "out/pkg.deb!/usr/lib/x.debug".
  std::string path;
  // To store it under, as in "pkg.deb!/usr/lib/x.debug".
  std::string name;
};

class FileSink {
 public:
  // The file is open only during the call. A failure ends the search.
  virtual absl::Status Take(const FoundFile& found) = 0;
  // Something in a directory or an archive is not a file of a known format.
  virtual void Skip() = 0;
  // Something could not be read; the message starts with its path.
  virtual void Fail(const absl::Status& error) = 0;

 protected:
  ~FileSink() = default;
};

}  // namespace telesym::cli
