// The handler of FindFunction.
#pragma once

#include "server/cache/library.h"
#include "server/rpc/call.h"
#include "telesym/v1/symbolizer.pb.h"

namespace telesym {

absl::Status FindFunction(Library& library, const v1::FindFunctionRequest& request,
                          const Call& call, v1::FindFunctionResponse& response);

}  // namespace telesym
