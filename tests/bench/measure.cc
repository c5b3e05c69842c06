// Times telesym on a list of virtual addresses, and prints one JSON object of warm CPU nanoseconds
// an address. It does the work that peers/ does: it reads each frame's name, file and line.
//
//   measure ADDRESSES INDEX SERVER SERVER_PID MODULE_ID

#include <algorithm>
#include <array>
#include <ctime>
#include <fstream>
#include <iostream>

#include "absl/strings/str_format.h"
#include "client/cpp/client.h"
#include "core/base/status_macros.h"
#include "core/index/index.h"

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

uint64_t LookUpInProcess(const Index& index, std::span<const VirtualAddress> addresses) {
  uint64_t weight = 0;
  std::array<Location, 128> locations;
  while (!addresses.empty()) {
    const std::span group(locations.data(), std::min(locations.size(), addresses.size()));
    index.Lookup(addresses.first(group.size()), group);
    for (const Location location : group) {
      index.ForEachFrame(location, [&](uint32_t function, SourcePosition position) {
        weight += index.LinkageName(function).size() + index.FilePath(position.file()).size() +
                  position.line();
      });
    }
    addresses = addresses.subspan(group.size());
  }
  return weight;
}

// `caller` is a Client or a Session.
absl::StatusOr<uint64_t> LookUpRemotely(auto&& caller, const std::string& id,
                                        std::span<const VirtualAddress> addresses) {
  client::SymbolizeOptions options;
  options.linkage_names_only = true;
  uint64_t weight = 0;
  while (!addresses.empty()) {
    const std::span batch = addresses.first(std::min(kBatchSize, addresses.size()));
    v1::Module module;
    module.set_id(id);
    module.set_address_kind(v1::ADDRESS_KIND_VIRTUAL_ADDRESS);
    for (const VirtualAddress address : batch) module.add_addresses(static_cast<uint64_t>(address));
    ASSIGN_OR_RETURN(const auto answers, caller.Symbolize({&module, 1}, options));
    for (size_t i = 0; i < answers[0].size(); ++i) {
      for (const client::Frame frame : answers[0][i].frames()) {
        weight += frame.linkage_name().size() + frame.file().size() + frame.line();
      }
    }
    addresses = addresses.subspan(batch.size());
  }
  return weight;
}

absl::Status Measure(std::span<const std::string> args) {
  if (args.size() != 5) return absl::InvalidArgumentError("see the top of measure.cc for usage");
  std::vector<VirtualAddress> addresses;
  std::ifstream list(args[0]);
  for (uint64_t address = 0; list >> std::hex >> address;) {
    addresses.push_back(VirtualAddress{address});
  }
  ASSIGN_OR_RETURN(const File file, File::Open(args[1]));
  ASSIGN_OR_RETURN(const Index index, Index::Open(file));
  client::ClientOptions options;
  options.server = args[2];
  ASSIGN_OR_RETURN(const client::Client client, client::Client::Create(options));
  std::array<clockid_t, 2> clocks = {CLOCK_PROCESS_CPUTIME_ID};
  if (clock_getcpuclockid(std::stoi(args[3]), &clocks[1]) != 0) {
    return absl::NotFoundError("no such server process");
  }

  const size_t count = addresses.size();
  ASSIGN_OR_RETURN(const Timing local, Time(std::span(clocks).first(1), count,
                                            [&] { return LookUpInProcess(index, addresses); }));
  ASSIGN_OR_RETURN(const Timing calls,
                   Time(clocks, count, [&] { return LookUpRemotely(client, args[4], addresses); }));
  // A new stream each round, so that no string is known before it starts.
  ASSIGN_OR_RETURN(const Timing stream, Time(clocks, count, [&] {
                     return LookUpRemotely(client.NewSession(), args[4], addresses);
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
