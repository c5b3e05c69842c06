#include "client/profiler/events.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/strings/numbers.h"
#include "client/profiler/proc.h"
#include "core/base/status_macros.h"

namespace telesym::profiler {
namespace {

constexpr uint64_t kFields =
    PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN;

// The most that kernel.perf_event_paranoid may be for each.
constexpr int kParanoidForMachine = 0;
constexpr int kParanoidForKernel = 1;
constexpr int kParanoidForUser = 2;

// An event that counts nothing.
perf_event_attr Dummy() {
  perf_event_attr attr = {};
  attr.size = sizeof attr;
  attr.type = PERF_TYPE_SOFTWARE;
  attr.config = PERF_COUNT_SW_DUMMY;
  attr.sample_type = kFields;
  attr.sample_id_all = 1;
  attr.disabled = 1;
  attr.exclude_kernel = 1;
  // Recent kernels take a chain for a look at the kernel, even if its code is not sampled.
  attr.exclude_callchain_kernel = 1;
  attr.exclude_hv = 1;
  attr.use_clockid = 1;
  attr.clockid = CLOCK_MONOTONIC;
  return attr;
}

// The descriptor is negative after a failure.
File OpenEvent(const perf_event_attr& attr, pid_t task, int cpu) {
  return File(syscall(SYS_perf_event_open, &attr, task, cpu, -1, PERF_FLAG_FD_CLOEXEC));
}

// Returns 0 or an errno value.
int OpenInto(const Ring& ring, const perf_event_attr& attr, pid_t task, int cpu,
             std::vector<File>& events) {
  File event = OpenEvent(attr, task, cpu);
  if (event.fd() < 0 || ioctl(event.fd(), PERF_EVENT_IOC_SET_OUTPUT, ring.fd()) != 0 ||
      (attr.enable_on_exec == 0 && ioctl(event.fd(), PERF_EVENT_IOC_ENABLE, 0) != 0)) {
    return errno;
  }
  events.push_back(std::move(event));
  return 0;
}

bool Allowed(const perf_event_attr& attr) { return OpenEvent(attr, 0, -1).fd() >= 0; }

std::optional<int> Setting(const std::string& name) {
  int value = 0;
  return absl::SimpleAtoi(FirstLine("/proc/sys/kernel/" + name), &value) ? std::optional(value)
                                                                         : std::nullopt;
}

// What to do about a refusal of something that needs the setting to be at most `most`.
std::string Remedy(int most, absl::string_view otherwise) {
  const int paranoid = Setting("perf_event_paranoid").value_or(most);
  if (paranoid <= most) return std::string(otherwise);
  return absl::StrCat("kernel.perf_event_paranoid is ", paranoid,
                      "; run `sysctl kernel.perf_event_paranoid=", most,
                      "`, or run as root or with CAP_PERFMON");
}

constexpr char kPolicy[] =
    "kernel.perf_event_paranoid allows it, so a seccomp filter or a security module forbids "
    "perf_event_open; in a container, add CAP_PERFMON";

absl::Status Refusal(int error, absl::string_view what, int most, absl::string_view otherwise) {
  const std::string action = absl::StrCat("cannot sample ", what, ": ");
  if (error == EACCES || error == EPERM) {
    return absl::PermissionDeniedError(action + Remedy(most, otherwise));
  }
  const char* cause = std::strerror(error);
  if (error == ENOSYS || error == ENOENT) cause = "this kernel or sandbox has no perf events";
  if (error == EMFILE) cause = "each thread needs two open files for each CPU; raise `ulimit -Hn`";
  return absl::FailedPreconditionError(action + cause);
}

}  // namespace

absl::StatusOr<Events> Events::Open(const Target& target, uint64_t frequency) {
  constexpr int kFastestTimer = 100'000;
  const uint64_t most = Setting("perf_event_max_sample_rate").value_or(kFastestTimer);
  if (frequency > most) {
    return absl::InvalidArgumentError(absl::StrCat("cannot sample at ", frequency,
                                                   " Hz: kernel.perf_event_max_sample_rate is ",
                                                   most, "; lower --frequency"));
  }
  perf_event_attr attr = Dummy();
  if (const File probe = OpenEvent(attr, 0, -1); probe.fd() < 0) {
    const bool machine = target.kind == Target::Kind::kMachine;
    return Refusal(errno, "anything", machine ? kParanoidForMachine : kParanoidForUser, kPolicy);
  }
  Events events(1'000'000'000 / std::min<uint64_t>(frequency, kFastestTimer));
  attr.build_id = 1;
  events.has_build_ids_ = Allowed(attr);
  attr = Dummy();
  attr.read_format = PERF_FORMAT_LOST;
  events.counts_lost_ = Allowed(attr);
  attr = Dummy();
  attr.exclude_kernel = attr.exclude_callchain_kernel = 0;
  if (!Allowed(attr)) events.kernel_refusal_ = Remedy(kParanoidForKernel, kPolicy);

  RETURN_IF_ERROR(events.MapRings(frequency));
  RETURN_IF_ERROR(events.Attach(target));
  events.WatchKernelSymbols();
  return events;
}

// The rings belong to events on this thread. One on a sampled thread would hang up when that ends.
absl::Status Events::MapRings(uint64_t frequency) {
  // Together they stay under the 516 KiB for each CPU that a user may lock by default.
  const size_t sample_bytes = frequency <= 200 ? 64 << 10 : 256 << 10;
  constexpr size_t kChangeBytes = 128 << 10;
  const auto open_owner = [](int cpu, size_t size) {
    perf_event_attr attr = Dummy();
    attr.watermark = 1;
    attr.wakeup_watermark = size / 4;
    return OpenEvent(attr, 0, cpu);
  };
  for (int cpu = 0, count = sysconf(_SC_NPROCESSORS_CONF); cpu < count; ++cpu) {
    File for_samples = open_owner(cpu, sample_bytes);
    File for_changes = open_owner(cpu, kChangeBytes);
    if (for_samples.fd() < 0 || for_changes.fd() < 0) {
      return Refusal(errno, absl::StrCat("CPU ", cpu), kParanoidForUser, kPolicy);
    }
    ASSIGN_OR_RETURN(Ring samples, Ring::Map(std::move(for_samples), sample_bytes));
    ASSIGN_OR_RETURN(Ring changes, Ring::Map(std::move(for_changes), kChangeBytes));
    cpus_.push_back({cpu, std::move(samples), std::move(changes)});
  }
  return absl::OkStatus();
}

int Events::AttachTo(pid_t task, bool on_exec) {
  perf_event_attr watcher = Dummy();
  watcher.inherit = task > 0 ? 1 : 0;
  watcher.enable_on_exec = on_exec ? 1 : 0;
  // Virtual machines often have no cycle counter. They all have this timer.
  perf_event_attr sampler = watcher;
  sampler.config = PERF_COUNT_SW_CPU_CLOCK;
  sampler.sample_period = period_;
  sampler.exclude_kernel = sampler.exclude_callchain_kernel = kernel_refusal_.empty() ? 0 : 1;
  sampler.exclude_idle = 1;
  sampler.read_format = counts_lost_ ? PERF_FORMAT_LOST : 0;
  watcher.mmap = watcher.mmap2 = watcher.comm = watcher.comm_exec = watcher.task = 1;
  watcher.build_id = has_build_ids_ ? 1 : 0;
  for (const Cpu& cpu : cpus_) {
    int error = OpenInto(cpu.changes, watcher, task, cpu.number, watchers_);
    if (error == 0) error = OpenInto(cpu.samples, sampler, task, cpu.number, samplers_);
    // ENODEV is a CPU that is offline.
    if (error != 0 && error != ENODEV) return error;
  }
  return 0;
}

absl::Status Events::Attach(const Target& target) {
  if (target.kind == Target::Kind::kMachine) {
    const int error = AttachTo(-1, /*on_exec=*/false);
    if (error == 0) return absl::OkStatus();
    return Refusal(error, "the whole machine", kParanoidForMachine, kPolicy);
  }
  // A thread that starts meanwhile may or may not have inherited the events. Starting again is the
  // only way to sample it exactly once.
  const std::string subject = absl::StrCat("process ", target.pid);
  for (int attempts = 5; attempts > 0; --attempts) {
    samplers_.clear();
    watchers_.clear();
    const std::vector<pid_t> threads = ListThreads(target.pid);
    for (const pid_t thread : threads) {
      const int error = AttachTo(thread, target.kind == Target::Kind::kCommand);
      if (error == 0 || error == ESRCH) continue;
      const char* owner =
          "it is another user's, or is not dumpable; run as root or with CAP_PERFMON";
      return Refusal(error, subject, INT32_MAX, owner);
    }
    if (std::ranges::includes(threads, ListThreads(target.pid))) break;
  }
  if (samplers_.empty()) return absl::NotFoundError(subject + " is not running");
  return absl::OkStatus();
}

// Any process may load the BPF program that runs in ours. Whoever may not watch them all seldom
// sees the kernel's addresses either.
void Events::WatchKernelSymbols() {
  perf_event_attr attr = Dummy();
  attr.ksymbol = 1;
  for (const Cpu& cpu : cpus_) OpenInto(cpu.changes, attr, -1, cpu.number, watchers_);
}

std::vector<int> Events::fds() const {
  std::vector<int> fds;
  for (const Cpu& cpu : cpus_) fds.insert(fds.end(), {cpu.samples.fd(), cpu.changes.fd()});
  return fds;
}

// A mapping's record is in its ring before code runs there. So whatever a sample from before the
// horizon depends on has arrived, on every CPU, and nothing needs to be held back.
std::optional<uint64_t> Events::Drain(
    uint64_t horizon, absl::FunctionRef<void(const perf::Record&, uint64_t time)> visit) {
  struct Entry {
    uint64_t time;
    size_t offset;
    size_t size;
    bool from_samples;
  };
  const perf::Layout layout = {kFields, 0, /*sample_id_all=*/true, has_build_ids_};
  std::vector<uint8_t> bytes;
  std::vector<Entry> entries;
  std::optional<uint64_t> gap;
  for (Cpu& cpu : cpus_) {
    for (Ring* ring : {&cpu.samples, &cpu.changes}) {
      uint64_t latest = horizon;
      const bool filled = ring->Read([&](Bytes record) {
        const uint64_t time = perf::TimeOf(record, layout).value_or(0);
        if (time > horizon) return false;
        entries.push_back({time, bytes.size(), record.size(), ring == &cpu.samples});
        bytes.insert(bytes.end(), record.begin(), record.end());
        latest = time;
        return true;
      });
      if (filled && ring == &cpu.changes) gap = std::min(gap.value_or(latest), latest);
    }
  }
  std::ranges::stable_sort(entries, {}, &Entry::time);
  for (const Entry& entry : entries) {
    const perf::Record record = perf::Decode(Bytes(bytes).subspan(entry.offset, entry.size), layout)
                                    .value_or(perf::Ignored{});
    if (const auto* lost = std::get_if<perf::Lost>(&record)) {
      if (entry.from_samples) lost_in_records_ += lost->count;
    } else if (gap && entry.time > *gap && std::holds_alternative<perf::Sample>(record)) {
      visit(perf::Lost{1}, entry.time);
    } else {
      visit(record, entry.time);
    }
  }
  return gap;
}

uint64_t Events::TakeLost() {
  // A record tells of a loss only when another sample follows it.
  uint64_t counted = 0;
  for (size_t i = 0; counts_lost_ && i < samplers_.size(); ++i) {
    uint64_t values[2] = {};
    if (read(samplers_[i].fd(), values, sizeof values) == sizeof values) counted += values[1];
  }
  const uint64_t total = std::max({counted, lost_in_records_, lost_taken_});
  return total - std::exchange(lost_taken_, total);
}

}  // namespace telesym::profiler
