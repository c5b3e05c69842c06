// What the gateway asks of a method's callers, for a transport that checks before it reads a body.
#pragma once

#include "google/protobuf/descriptor.h"
#include "server/access/caller.h"

namespace telesym {

// The scopes of which a caller needs one.
Scopes ScopesOf(const google::protobuf::MethodDescriptor& method);

}  // namespace telesym
