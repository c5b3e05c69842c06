// telesymd's options: from its command line, else its environment, else its config file.
#pragma once

#include <optional>
#include <string>
#include <variant>

#include "server/access/caller.h"
#include "server/access/limits.h"
#include "server/cache/libraries.h"
#include "server/housekeeping/options.h"
#include "server/http/options.h"
#include "server/store/store_options.h"
#include "server/upstream/upstream.h"
#include "server/worker/worker_pool.h"

namespace telesym {

struct Flags {
  std::string listen = "127.0.0.1:7433";
  StoreOptions store;
  std::string log_level = "info";
  std::string log_format = "text";
  absl::Duration drain_timeout = absl::Seconds(30);
  Limits limits;
  Libraries::Options libraries;
  WorkerPool::Options workers;
  http::Options http;
  Upstream::Options upstream;
  HousekeepingOptions housekeeping;

  // Paths; each is empty if there is none.
  std::string tokens;
  std::string tls_certificate;
  std::string tls_key;
  std::string tls_client_ca;
  bool allow_anonymous = false;

  // Set by `telesymd token`, which makes one instead of serving.
  std::optional<Caller> new_token;
  // Set by `telesymd collect`, which makes one pass instead of serving.
  bool collect = false;
  bool dry_run = false;
  // Set by `telesymd verify`, which checks the store instead of serving.
  bool verify = false;
  VerifyOptions verify_options;
};

// The flags or, after printing help or an error, the status to exit with.
std::variant<Flags, int> ParseFlags(int argc, char** argv);

}  // namespace telesym
