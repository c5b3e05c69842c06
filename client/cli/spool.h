// Temporary files for bytes that must be read twice, or be complete before they are shown.
#pragma once

#include <sys/types.h>

#include <string>

#include "absl/status/statusor.h"
#include "core/base/file.h"

namespace telesym::cli {

// An empty file with no name, in $TMPDIR or else /tmp.
absl::StatusOr<File> NewSpool();

// An error says where the file is, as that is seldom where the user would look.
absl::Status AppendToSpool(const File& spool, absl::string_view bytes);

// Copies `spool` to `path`, or to standard output if that is "-". A regular file appears whole or
// not at all; a device or a pipe is written to, never replaced. The file gets no permission that
// `mode`, the umask or the file that it replaces withholds.
absl::Status SaveSpool(const File& spool, const std::string& path, mode_t mode = 0666);

}  // namespace telesym::cli
