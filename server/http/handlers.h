// The parts of the table of routes.
#pragma once

#include <vector>

#include "server/http/route.h"
#include "server/rpc/gateway.h"

namespace telesym::http {

// Every unary method as JSON, and the plain routes to others.
void AddApiRoutes(const Gateway& gateway, Libraries& libraries, std::vector<Route>& routes);

// Gives the request its caller and its permit, or passes on the refusal.
absl::Status Enter(absl::StatusOr<Gateway::Admitted> admitted, Request& request);

// With the field names of the .proto file.
absl::StatusOr<Response> JsonResponse(const google::protobuf::Message& message);

// These are for a caller who has been admitted. A debuginfod route's first argument is the ID.
absl::StatusOr<Response> Search(Libraries& libraries, const Request& request);
absl::StatusOr<Response> DebugInfo(Libraries& libraries, const Request& request);
absl::StatusOr<Response> Executable(Libraries& libraries, const Request& request);
absl::StatusOr<Response> Section(Libraries& libraries, const Request& request);
absl::StatusOr<Response> Source(Libraries& libraries, const Request& request);

}  // namespace telesym::http
