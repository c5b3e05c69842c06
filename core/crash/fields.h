// The values that text and protobuf reports spell alike.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "core/crash/report.h"

namespace telesym::crash {

// Nothing unless all of `text` is a number that fits. Hex may start with `0x`.
std::optional<uint64_t> Decimal(absl::string_view text);
std::optional<uint64_t> Hex(absl::string_view text);

// `text` in lower case, or empty if it cannot be a build ID.
std::string BuildId(absl::string_view text);

// Sets the fingerprint and the version in it. A preview's code name gives no version.
void SetFingerprint(absl::string_view fingerprint, Crash& crash);

// Sets `backing`, `path`, `member` and `deleted` from the name of the frame's mapping.
void SetMapping(absl::string_view name, NativeFrame& frame);

}  // namespace telesym::crash
