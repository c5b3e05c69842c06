// How the daemon serves HTTP.
#pragma once

#include <string>

#include "absl/time/time.h"

namespace telesym::http {

struct Options {
  std::string listen;  // HOST:PORT, or empty for no HTTP.
  // More than one tenant's share of the calls and the uploads.
  unsigned max_connections = 2048;
  absl::Duration idle_timeout = absl::Seconds(60);
};

}  // namespace telesym::http
