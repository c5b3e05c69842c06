// Reads a whole crash report as the daemon does, but without symbolizing it.
#pragma once

#include "absl/status/statusor.h"
#include "core/base/bytes.h"
#include "core/crash/report.h"

namespace telesym::crash {

// `file` is a protobuf tombstone, or text in an encoding that LineDecoder reads. Text that holds
// no crash gives an empty report. Input past the limits in report.h is RESOURCE_EXHAUSTED.
absl::StatusOr<Report> ParseReport(Bytes file);

}  // namespace telesym::crash
