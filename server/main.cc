// telesymd: the daemon and, when it starts itself with --worker, a worker.

#include <sys/resource.h>

#include <csignal>

#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "core/base/version.h"
#include "server/flags.h"
#include "server/store/directory_store.h"
#include "server/worker/worker_main.h"
#include "spdlog/sinks/stdout_color_sinks.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

constexpr char kWorkerFlag[] = "--worker";

// Threads and workers inherit the mask, so a signal to the whole process group leaves the workers
// to finish the drain.
sigset_t BlockStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// A conversion has every .dwo file of a build open at once.
void AllowAllDescriptors() {
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

absl::Status Serve(Flags flags) {
  AllowAllDescriptors();
  const sigset_t stop_signals = BlockStopSignals();
  signal(SIGPIPE, SIG_IGN);
  // If it were inherited as ignored, a worker's exit status would be lost.
  signal(SIGCHLD, SIG_DFL);

  ASSIGN_OR_RETURN(const std::unique_ptr<ObjectStore> store, OpenDirectoryStore(flags.store));
  RETURN_IF_ERROR(About(flags.store, CheckStoreFormat(*store)));
  // This names the running program even after an upgrade has replaced its file.
  flags.workers.command = {"/proc/self/exe", kWorkerFlag};
  WorkerPool workers(flags.workers);
  flags.library.converter_version = ConverterVersion();
  Library library(*store, workers, flags.library);
  ASSIGN_OR_RETURN(const std::unique_ptr<GrpcServer> server,
                   GrpcServer::Start(library, flags.server));
  spdlog::info("telesymd {} has its store in {}", kVersion, Printable(flags.store));
  spdlog::info("listening on {}", server->address());

  int received = 0;
  sigwait(&stop_signals, &received);
  spdlog::info("draining");
  server->Drain(flags.drain_timeout);
  spdlog::info("stopped");
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  if (argc == 2 && absl::string_view(argv[1]) == kWorkerFlag) return WorkerMain();
  const std::variant<Flags, int> parsed = ParseFlags(argc, argv);
  if (const int* exit_status = std::get_if<int>(&parsed)) return *exit_status;
  const auto& flags = std::get<Flags>(parsed);
  spdlog::set_default_logger(spdlog::stderr_color_mt("telesymd"));
  spdlog::set_pattern("%Y-%m-%dT%T.%e%z %^%l%$ %v");
  spdlog::set_level(spdlog::level::from_str(flags.log_level));
  const absl::Status status = Serve(flags);
  if (!status.ok()) spdlog::error("{}", Printable(status.message()));
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace telesym

int main(int argc, char** argv) { return telesym::Main(argc, argv); }
