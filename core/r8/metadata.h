// The JSON comments in which R8 says what ProGuard's syntax cannot.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace telesym::r8 {

struct Metadata {
  enum Kind {
    kIgnored,
    kVersion,
    kSourceFile,
    kSynthesized,
    kOutline,
    kOutlineCallsite,
    kRewriteFrame,
  };

  Kind kind = kIgnored;
  // The version, the file's name, or the class that must be thrown for a rewrite (empty for any).
  std::string text = {};
  uint32_t removed_frames = 0;
  // From an outline's line to its caller's.
  std::vector<std::pair<uint32_t, uint32_t>> positions = {};
};

// `object` is a comment from its opening brace on. What was introduced after `major_version` of the
// format is a plain comment, and is ignored.
absl::StatusOr<Metadata> ParseMetadata(absl::string_view object, int major_version);

}  // namespace telesym::r8
