// Counts a protobuf message's fields before it is parsed: two bytes can grow to hundreds.
#pragma once

#include <cstddef>

#include "google/protobuf/descriptor.h"
#include "google/protobuf/io/coded_stream.h"

namespace telesym {

// Whether the numbers that the schema knows count. A packed list of them is one field.
enum class KnownNumbers { kCounted, kFree };

// Counts at all depths, until there are more than `limit`. It stops at damage, which is the
// parser's to report. `type` must not hold itself, since only the schema bounds the depth.
size_t CountFields(const google::protobuf::Descriptor& type,
                   google::protobuf::io::CodedInputStream& in, size_t limit, KnownNumbers numbers);

}  // namespace telesym
