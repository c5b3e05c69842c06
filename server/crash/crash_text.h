// Symbolized frames as lines of text. Each line ends with a newline.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "telesym/v1/crash.pb.h"

namespace telesym::crash {

// The lines that go under a native frame's own, each after `prefix`. There are none if nothing is
// known beyond what the device printed.
std::string SourceLines(absl::string_view prefix, const v1::CrashFrame& frame);

// A crash that came as a protobuf, in the form of a text tombstone.
std::string TombstoneText(const v1::Crash& crash);

}  // namespace telesym::crash
