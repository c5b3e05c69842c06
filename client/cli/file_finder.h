// Turns the paths given to `telesym upload` into the files to send.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/file_sink.h"
#include "client/cli/unpacker.h"

namespace telesym::cli {

// Gives `sink` each file once, however many links lead to it; a directory's in the order of their
// names. Only the sink's own failure is returned.
//
// A path may be a pipe, or "-" for standard input. One that is neither a directory nor an archive
// is taken whatever it holds. Inside a directory, links to files are followed and links to
// directories are not, so the search neither loops nor leaves the tree.
absl::Status FindFiles(const std::vector<std::string>& paths, const UnpackLimits& limits,
                       FileSink& sink);

}  // namespace telesym::cli
