// Asks the kernel for samples, and for the records that say what each process maps.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/profiler/ring.h"
#include "core/base/file.h"
#include "core/perf/records.h"

namespace telesym::profiler {

// What to sample. Threads and processes that it starts later are sampled too.
struct Target {
  enum class Kind {
    // A child of one thread, from its next exec.
    kCommand,
    kProcess,
    kMachine,
  };

  Kind kind;
  pid_t pid = 0;
};

// Each CPU has one ring for samples and one for the rest, so that a flood of samples cannot cost a
// mapping.
class Events {
 public:
  // Takes `frequency` samples for each second of CPU time. An error names the setting to change.
  static absl::StatusOr<Events> Open(const Target& target, uint64_t frequency);

  // In nanoseconds.
  uint64_t period() const { return period_; }
  // Why the kernel's own code is not sampled, or empty if it is.
  const std::string& kernel_refusal() const { return kernel_refusal_; }
  // One becomes readable when its ring is filling.
  std::vector<int> fds() const;

  // Visits the records made up to `horizon`, which must be past, in the order of their times. If
  // records other than samples may have been dropped, returns the time from which that is so, and
  // visits the later samples as Lost.
  std::optional<uint64_t> Drain(uint64_t horizon,
                                absl::FunctionRef<void(const perf::Record&, uint64_t time)> visit);

  // How many samples the kernel has dropped since the last call.
  uint64_t TakeLost();

 private:
  struct Cpu {
    int number;
    Ring samples;
    Ring changes;
  };

  explicit Events(uint64_t period) : period_(period) {}

  absl::Status MapRings(uint64_t frequency);
  absl::Status Attach(const Target& target);
  // Returns 0 or an errno value.
  int AttachTo(pid_t task, bool on_exec);
  void WatchKernelSymbols();

  uint64_t period_;
  std::string kernel_refusal_;
  // What older kernels lack.
  bool has_build_ids_ = false;
  bool counts_lost_ = false;
  std::vector<Cpu> cpus_;
  std::vector<File> samplers_;
  std::vector<File> watchers_;
  uint64_t lost_in_records_ = 0;
  uint64_t lost_taken_ = 0;
};

}  // namespace telesym::profiler
