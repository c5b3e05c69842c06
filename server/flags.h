// telesymd's command line.
#pragma once

#include <string>
#include <variant>

#include "server/cache/library.h"
#include "server/rpc/grpc_server.h"
#include "server/worker/worker_pool.h"

namespace telesym {

struct Flags {
  std::string store;
  std::string log_level = "info";
  absl::Duration drain_timeout = absl::Seconds(30);
  GrpcServer::Options server;
  Library::Options library;
  WorkerPool::Options workers;
};

// The flags or, after printing help or an error, the status to exit with.
std::variant<Flags, int> ParseFlags(int argc, char** argv);

}  // namespace telesym
