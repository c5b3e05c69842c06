// telesymd: the daemon, and the workers that it starts.

#include <sys/resource.h>

#include <csignal>
#include <iostream>

#include "absl/time/clock.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "core/base/version.h"
#include "server/flags.h"
#include "server/housekeeping/collector.h"
#include "server/housekeeping/housekeeper.h"
#include "server/housekeeping/verify_command.h"
#include "server/http/routes.h"
#include "server/http/server.h"
#include "server/log.h"
#include "server/metrics/measured_store.h"
#include "server/rpc/grpc_server.h"
#include "server/store/open_store.h"
#include "server/worker/sandbox.h"
#include "server/worker/worker_main.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

constexpr char kForkServerFlag[] = "--fork-workers";
// One job on standard input, for a debugger or a test.
constexpr char kWorkerFlag[] = "--worker";

// Threads and workers inherit the mask, so a signal to the whole process group leaves the workers
// to finish the drain.
sigset_t BlockSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGHUP);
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

absl::StatusOr<ListenAddress> CheckedAddress(const std::string& text, const Flags& flags) {
  ASSIGN_OR_RETURN(ListenAddress address, ListenAddress::Parse(text));
  if (address.IsLoopback()) return address;
  if (flags.tokens.empty() && !flags.allow_anonymous) {
    return absl::FailedPreconditionError(absl::StrCat(
        "will not listen on ", text, ": anyone who can reach it could read and delete builds; add ",
        "--tokens FILE or, on a network that you trust, --allow-anonymous"));
  }
  if (!flags.tokens.empty() && flags.tls_certificate.empty()) {
    spdlog::warn("without --tls-cert, tokens reach {} in plain text", Printable(text));
  }
  return address;
}

// A mistyped name would leave the real tenant without its limit.
void WarnOfUnknownTenants(const char* flag, const auto& limits, const Tokens& tokens) {
  for (const auto& [tenant, limit] : limits) {
    if (tenant.empty() || tokens.HasTenant(tenant)) continue;
    spdlog::warn("{} names the tenant {}, which has no token", flag, tenant);
  }
}

void WaitForStop(const sigset_t& signals, Tokens* tokens, Admission& admission) {
  for (int received = 0; sigwait(&signals, &received) == 0 && received == SIGHUP;) {
    if (tokens == nullptr) {
      spdlog::warn("there is no --tokens file to read again");
    } else if (const absl::Status status = tokens->Reload(); !status.ok()) {
      spdlog::error("the earlier tokens stand: {}", Printable(status.message()));
    } else {
      admission.SetShared(tokens->HasSeveralTenants());
      spdlog::info("read {} tokens", tokens->size());
    }
  }
}

absl::Status MakeToken(const Flags& flags) {
  ASSIGN_OR_RETURN(const std::string token, AddToken(flags.tokens, *flags.new_token));
  spdlog::info("added its hash to {}; send SIGHUP to a daemon that is running",
               Printable(flags.tokens));
  std::cout << token << '\n' << std::flush;
  return std::cout ? absl::OkStatus() : ErrnoError("cannot print the token");
}

absl::Status CollectOnce(const Flags& flags) {
  ASSIGN_OR_RETURN(const std::unique_ptr<ObjectStore> store, OpenExistingStore(flags.store));
  RETURN_IF_ERROR(About(flags.store.location, CheckStoreFormat(*store)));
  const auto print = [](const std::string& line, bool) { std::cout << line << '\n' << std::flush; };
  return Collect(*store, flags.housekeeping, {ConverterVersion(), flags.dry_run, print});
}

absl::Status VerifyOnce(const Flags& flags) {
  ASSIGN_OR_RETURN(const std::unique_ptr<ObjectStore> store, OpenExistingStore(flags.store));
  return VerifyStore(*store, ConverterVersion(), flags.verify_options, std::cout);
}

absl::Status Serve(Flags flags) {
  AllowAllDescriptors();
  const sigset_t signals = BlockSignals();
  signal(SIGPIPE, SIG_IGN);
  // If it were inherited as ignored, a worker's exit status would be lost.
  signal(SIGCHLD, SIG_DFL);

  if (flags.workers.unconfined) {
    spdlog::warn("with --unconfined-workers, a hostile upload may gain all of this user's rights");
  } else {
    RETURN_IF_ERROR(CheckSeccomp());
  }
  ASSIGN_OR_RETURN(const ListenAddress address, CheckedAddress(flags.listen, flags));
  ASSIGN_OR_RETURN(const Tls tls,
                   Tls::Read(flags.tls_certificate, flags.tls_key, flags.tls_client_ca));
  Admission admission(flags.limits);
  Watchdog watchdog(flags.limits);
  std::unique_ptr<Tokens> tokens;
  if (!flags.tokens.empty()) {
    ASSIGN_OR_RETURN(tokens, Tokens::Load(flags.tokens));
    admission.SetShared(tokens->HasSeveralTenants());
    WarnOfUnknownTenants("--quota", flags.housekeeping.quotas, *tokens);
    WarnOfUnknownTenants("--max-rate", flags.limits.rates, *tokens);
  }

  ASSIGN_OR_RETURN(std::unique_ptr<ObjectStore> store, OpenStore(flags.store));
  store = metrics::Measured(std::move(store));
  RETURN_IF_ERROR(About(flags.store.location, CheckStoreFormat(*store)));
  // This names the running program even after an upgrade has replaced its file.
  flags.workers.command = {"/proc/self/exe", kForkServerFlag};
  flags.workers.forks = true;
  WorkerPool workers(flags.workers);
  flags.libraries.converter_version = ConverterVersion();
  Housekeeper housekeeper(*store, flags.housekeeping, ConverterVersion());
  Libraries libraries(*store, workers, flags.libraries);
  housekeeper.Attach(libraries.hooks());
  // Its threads use the libraries, so it is destroyed before them.
  ASSIGN_OR_RETURN(const std::unique_ptr<Upstream> upstream,
                   Upstream::Start(libraries, workers, flags.upstream));
  const Gateway gateway(libraries, tokens.get(), admission);
  std::unique_ptr<http::Server> web;
  if (!flags.http.listen.empty()) {
    ASSIGN_OR_RETURN(const ListenAddress where, CheckedAddress(flags.http.listen, flags));
    ASSIGN_OR_RETURN(
        web, http::Server::Start(http::AllRoutes(gateway, libraries), gateway.needs_tokens(), where,
                                 tls, flags.http, watchdog));
    spdlog::info("serving HTTP on {}", web->address());
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<GrpcServer> server,
                   GrpcServer::Start(gateway, watchdog, address, tls));
  spdlog::info("telesymd {} has its store in {}", kVersion, Printable(flags.store.location));
  spdlog::info("listening on {}", server->address());

  WaitForStop(signals, tokens.get(), admission);
  const absl::Time deadline = absl::Now() + flags.drain_timeout;
  if (web) web->BeginDrain();
  spdlog::info("draining");
  upstream->Stop();
  server->Drain(flags.drain_timeout);
  if (web) web->FinishDrain(deadline);
  web.reset();
  spdlog::info("stopped");
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  if (argc == 2 && absl::string_view(argv[1]) == kWorkerFlag) return WorkerMain();
  if (argc == 2 && absl::string_view(argv[1]) == kForkServerFlag) return ForkedWorkerMain();
  const std::variant<Flags, int> parsed = ParseFlags(argc, argv);
  if (const int* exit_status = std::get_if<int>(&parsed)) return *exit_status;
  const auto& flags = std::get<Flags>(parsed);
  StartLog(flags.log_level, flags.log_format);
  const absl::Status status = flags.new_token ? MakeToken(flags)
                              : flags.collect ? CollectOnce(flags)
                              : flags.verify  ? VerifyOnce(flags)
                                              : Serve(flags);
  if (!status.ok()) spdlog::error("{}", Printable(status.message()));
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace telesym

int main(int argc, char** argv) { return telesym::Main(argc, argv); }
