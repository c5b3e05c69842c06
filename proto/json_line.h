// A message as every command's `--json` prints it. HTTP uses protobuf's own mapping instead.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "google/protobuf/message.h"

namespace telesym {

// One line, with the field names of the .proto file. Enums lose their prefixes, addresses (which
// are `fixed64`) are hex strings, other numbers are numbers, and times are in RFC 3339. An unset
// message or optional field is left out.
std::string JsonLine(const google::protobuf::Message& message);

// The same, but a field that is 0, false or empty is shown only if `is_always_shown`.
std::string JsonLine(
    const google::protobuf::Message& message,
    absl::FunctionRef<bool(const google::protobuf::FieldDescriptor&)> is_always_shown);

}  // namespace telesym
