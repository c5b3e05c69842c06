// The table of everything that the daemon serves over HTTP. docs/http.md describes each route.
#pragma once

#include <vector>

#include "server/http/route.h"

namespace telesym {

class Gateway;
class Libraries;

namespace http {

// Both arguments must outlive the routes.
std::vector<Route> AllRoutes(const Gateway& gateway, Libraries& libraries);

}  // namespace http
}  // namespace telesym
