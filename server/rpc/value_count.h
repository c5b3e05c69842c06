// Bounds what a request may grow to when it is parsed: two bytes can make a message of hundreds.
#pragma once

#include <cstddef>

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/io/zero_copy_stream.h"

namespace telesym {

// The most fields in one request, at all depths. A packed list is one.
inline constexpr size_t kMaxValues = 2'000'000;

// About what an empty message takes once it is parsed.
inline constexpr size_t kSizeOfValue = 128;

absl::Status TooManyValues();

// Counts the fields of a serialized `type`, and fails past the limit. Damage is left for the parser
// to report.
absl::StatusOr<size_t> CountValues(const google::protobuf::Descriptor& type,
                                   google::protobuf::io::ZeroCopyInputStream& bytes);

}  // namespace telesym
