// Reads a request's message from a body of JSON.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "google/protobuf/message.h"
#include "server/access/admission.h"

namespace telesym::http {

// A blank body leaves `message` as it is. `permit` is charged for what is parsed.
absl::Status ParseJson(const std::string& body, Permit& permit, google::protobuf::Message& message);

}  // namespace telesym::http
