// Finds the files of a known format in one file, which may be an archive of archives.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "client/cli/file_sink.h"

namespace telesym::cli {

// For one archive with all those inside it. Members that are skipped count too, since inflating
// them takes time. A kernel's debug package inflates to under 10 GiB.
struct UnpackLimits {
  static constexpr int kMaxDepth = 8;

  uint64_t members = 500'000;
  uint64_t member_size = uint64_t{16} << 30;
  uint64_t total_size = uint64_t{64} << 30;
};

// The error for a member or a stream that is larger than `limits` allow.
absl::Status MemberTooLarge(const UnpackLimits& limits);

// What to do with a file that is neither an archive nor of a known format.
enum class IfUnknown { kSkip, kTake };

// Gives `sink` the file itself if its format is known, or else its members, spooled one at a time.
// Only the sink's own failure is returned.
absl::Status Unpack(const FoundFile& found, IfUnknown if_unknown, const UnpackLimits& limits,
                    FileSink& sink);

}  // namespace telesym::cli
