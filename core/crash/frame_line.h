// Reads the frame on a line, in any of the shapes that Android's tools print.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/crash/report.h"

namespace telesym::crash {

struct FrameLine {
  enum class Shape : uint8_t {
    kTombstone,
    kSanitizer,
    // Of Flutter's main library, whose build ID is in the trace's header.
    kFlutter,
    // Of one of its deferred components, which have other IDs.
    kFlutterComponent,
    // `at …`, as Java and Unity write.
    kAt,
    // Of the agent library's crash record.
    kRecord,
  };

  Shape shape;
  // The part of the message that is the frame.
  absl::string_view body;
  std::variant<NativeFrame, JavaFrame> code;
};

// Finds a frame after any prefix. Fails if a line has a frame's start and an impossible address.
absl::StatusOr<std::optional<FrameLine>> FindFrame(absl::string_view message);

}  // namespace telesym::crash
