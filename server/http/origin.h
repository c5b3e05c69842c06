// Keeps the pages of other sites from using the daemon through a visitor's browser.
#pragma once

#include "absl/status/status.h"
#include "server/http/route.h"

namespace telesym::http {

// PERMISSION_DENIED if a browser sent the request for a page of another origin.
absl::Status CheckSameOrigin(const Request& request);

// PERMISSION_DENIED unless the request is addressed to loopback or to `own_host`. A site that
// points its own name at 127.0.0.1 has the daemon's origin in a browser's eyes, and only that name
// gives it away.
absl::Status CheckLocalHost(const Request& request, absl::string_view own_host);

}  // namespace telesym::http
