// The sampling profiler: it turns the kernel's records into pprof profiles of module IDs and
// offsets.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "client/profiler/events.h"
#include "client/profiler/jit_map.h"
#include "client/profiler/kernel.h"
#include "core/base/file.h"
#include "core/perf/processes.h"
#include "core/perf/profile_builder.h"
#include "core/profile/pprof.pb.h"

namespace telesym::profiler {

struct RecorderOptions {
  Target target;
  // Samples for each second of CPU time.
  uint64_t frequency;
  // Keeps each sampled module's file open, so that it can be uploaded even if it is deleted.
  bool keep_binaries;
  // Told of what the profiles will lack. The text may hold any bytes.
  std::function<void(absl::string_view)> warn;
};

struct Binary {
  std::string path;
  // Absent for the kernel, and if no file with the ID could be opened.
  std::optional<File> file;
  bool is_kernel = false;
};

struct Recording {
  // Only for serializing: see ProfileBuilder::FinishEncoded.
  pprof::Profile profile;
  uint64_t samples = 0;
  uint64_t lost = 0;
  // With `keep_binaries`: the profile's modules, by ID.
  std::map<std::string, Binary> binaries;
};

class Recorder {
 public:
  static absl::StatusOr<std::unique_ptr<Recorder>> Start(RecorderOptions options);

  // Call Poll when one of these is readable, and several times a second: a file is identified most
  // surely while its process runs.
  std::vector<int> fds() const { return events_.fds(); }
  void Poll();

  // Returns all that has been sampled since the last call.
  Recording Cut();

 private:
  // A process that has run generated code.
  struct Jit {
    uint32_t pid;
    JitMap map;
    uint64_t updated_at = 0;
    // From an address that the map did not hold yet to its location.
    absl::flat_hash_map<uint64_t, uint64_t> unnamed = {};
  };

  Recorder(RecorderOptions options, Events events);

  void Begin(uint64_t time);
  void Rescan();
  void Take(const perf::Record& record, uint64_t time);
  void Examine(const perf::Sample& sample, perf::Region region);
  uint64_t LocateInKernel(uint64_t address);
  uint64_t LocateInProcess(const perf::Sample& sample, const perf::Region* region,
                           uint64_t address);
  uint64_t LocateGenerated(const perf::Sample& sample, uint64_t address);
  void SettleJits(bool all);
  void WarnOnce(const absl::Status& status);

  const RecorderOptions options_;
  Events events_;
  std::optional<Kernel> kernel_;
  uint64_t kernel_checked_at_ = 0;
  perf::Processes processes_;
  // Records before the first time are older than what /proc showed. Samples before the second may
  // be from before a change that it showed.
  uint64_t scan_began_ = 0;
  uint64_t scan_ended_ = 0;
  uint64_t started_ = 0;
  uint64_t horizon_ = 0;
  size_t jit_memory_ = 0;
  // By the process's serial number.
  std::map<uint64_t, Jit> jits_;
  absl::flat_hash_set<std::string> warned_;

  std::optional<perf::ProfileBuilder> builder_;
  uint64_t profile_began_ = 0;
  uint64_t lost_ = 0;
  std::map<std::string, Binary> binaries_;
};

}  // namespace telesym::profiler
