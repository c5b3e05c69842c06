// Reads the protobuf tombstones that ApplicationExitInfo gives from Android 12.
#pragma once

#include "absl/status/statusor.h"
#include "core/base/bytes.h"
#include "core/crash/report.h"

namespace telesym::crash {

// Tells a protobuf tombstone from text. One byte is enough, so a pipe need not wait for more.
bool IsProtoTombstone(Bytes start);

// A tombstone that is cut short gives its whole threads and a warning.
absl::StatusOr<Report> ParseProtoTombstone(Bytes file);

}  // namespace telesym::crash
