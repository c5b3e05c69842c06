// Times telesym on a list of addresses, and prints one JSON object of warm CPU nanoseconds an
// address. It does the work that peers/ does: it reads each frame's name, file and line. The
// addresses are virtual ones or, for an APK, offsets into it. The daemon has indexed the module.
//
//   measure ADDRESSES STORE SERVER SERVER_PID MODULE_ID [CA_FILE TOKEN_FILE]

#include <algorithm>
#include <array>
#include <ctime>
#include <fstream>
#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "client/cpp/client.h"
#include "core/base/status_macros.h"
#include "server/cache/libraries.h"
#include "server/rpc/module_lookup.h"
#include "server/store/directory_store.h"
#include "server/worker/worker_main.h"

namespace telesym {
namespace {

constexpr size_t kBatchSize = 10'000;

// A round returns the weight of what it read, so that none of it can be optimised away.
using Round = absl::FunctionRef<absl::StatusOr<uint64_t>()>;

struct Timing {
  double nanoseconds;
  uint64_t weight;
};

double Nanoseconds(std::span<const clockid_t> clocks) {
  double total = 0;
  for (const clockid_t clock : clocks) {
    timespec time = {};
    clock_gettime(clock, &time);
    total += time.tv_sec * 1e9 + time.tv_nsec;
  }
  return total;
}

// The median of several rounds, after one that warms the caches.
absl::StatusOr<Timing> Time(std::span<const clockid_t> clocks, size_t count, Round round) {
  ASSIGN_OR_RETURN(const uint64_t weight, round());
  std::array<double, 5> times = {};
  for (double& time : times) {
    const double start = Nanoseconds(clocks);
    ASSIGN_OR_RETURN(const uint64_t again, round());
    time = (Nanoseconds(clocks) - start) / count;
    if (again != weight || weight == 0) return absl::InternalError("the answers are wrong");
  }
  std::ranges::sort(times);
  return Timing{times[times.size() / 2], weight};
}

// The daemon's engine, less the writing of a reply.
absl::StatusOr<uint64_t> LookUpInProcess(Library& library, std::span<const Modules> batches) {
  uint64_t weight = 0;
  for (const Modules& batch : batches) {
    ASSIGN_OR_RETURN(const auto lookups, ModuleLookup::OpenAll(library, batch, {}, {}));
    if (!lookups[0].ok()) return absl::InternalError(lookups[0].result().message());
    RETURN_IF_ERROR(lookups[0].ForEachGroup([&](const ModuleLookup::Group& group) {
      if (group.target == nullptr) return absl::InternalError("an offset is in no library");
      const Index& index = group.target->index();
      for (const Location location : group.locations) {
        index.ForEachFrame(location, [&](uint32_t function, SourcePosition position) {
          weight += index.LinkageName(function).size() + index.FilePath(position.file()).size() +
                    position.line();
        });
      }
      return absl::OkStatus();
    }));
  }
  return weight;
}

// `caller` is a Client or a Session.
absl::StatusOr<uint64_t> LookUpRemotely(auto&& caller, std::span<const Modules> batches) {
  client::SymbolizeOptions options;
  options.linkage_names_only = true;
  uint64_t weight = 0;
  for (const Modules& batch : batches) {
    ASSIGN_OR_RETURN(const auto answers, caller.Symbolize({&batch[0], 1}, options));
    for (size_t i = 0; i < answers[0].size(); ++i) {
      for (const client::Frame frame : answers[0][i].frames()) {
        weight += frame.linkage_name().size() + frame.file().size() + frame.line();
      }
    }
  }
  return weight;
}

absl::Status Measure(std::span<const std::string> args) {
  if (args.size() != 5 && args.size() != 7)
    return absl::InvalidArgumentError("see the top of measure.cc for usage");
  std::vector<Modules> batches;
  size_t count = 0;
  std::ifstream list(args[0]);
  for (uint64_t address = 0; list >> std::hex >> address; ++count) {
    if (count % kBatchSize == 0) {
      v1::Module& module = *batches.emplace_back().Add();
      module.set_id(args[4]);
      module.set_address_kind(absl::StartsWith(args[4], "apk:") ? v1::ADDRESS_KIND_FILE_OFFSET
                                                                : v1::ADDRESS_KIND_VIRTUAL_ADDRESS);
    }
    batches.back()[0].add_addresses(address);
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<ObjectStore> store, OpenDirectoryStore(args[1]));
  WorkerPool no_workers({.command = {"/bin/false"}});
  Libraries libraries(*store, no_workers, {.converter_version = ConverterVersion()});
  Library& library = libraries.Of(kDefaultTenant);
  client::ClientOptions options;
  options.server = args[2];
  if (args.size() == 7) {
    options.credentials.tls = {.ca_file = args[5]};
    std::ifstream(args[6]) >> options.credentials.token;
  }
  ASSIGN_OR_RETURN(const client::Client client, client::Client::Create(options));
  std::array<clockid_t, 2> clocks = {CLOCK_PROCESS_CPUTIME_ID};
  if (clock_getcpuclockid(std::stoi(args[3]), &clocks[1]) != 0) {
    return absl::NotFoundError("no such server process");
  }

  ASSIGN_OR_RETURN(const Timing local, Time(std::span(clocks).first(1), count,
                                            [&] { return LookUpInProcess(library, batches); }));
  ASSIGN_OR_RETURN(const Timing calls,
                   Time(clocks, count, [&] { return LookUpRemotely(client, batches); }));
  // A new stream each round, so that no string is known before it starts.
  ASSIGN_OR_RETURN(const Timing stream, Time(clocks, count, [&] {
                     return LookUpRemotely(client.NewSession(), batches);
                   }));
  if (calls.weight != local.weight || stream.weight != local.weight) {
    return absl::InternalError("the daemon's answers are not the index's");
  }
  absl::PrintF("{\"lookup_ns\": %.1f, \"calls_ns\": %.1f, \"stream_ns\": %.1f}\n",
               local.nanoseconds, calls.nanoseconds, stream.nanoseconds);
  return absl::OkStatus();
}

}  // namespace
}  // namespace telesym

int main(int argc, char** argv) {
  const absl::Status status = telesym::Measure(std::vector<std::string>(argv + 1, argv + argc));
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
