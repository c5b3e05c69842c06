#include "client/profiler/recorder.h"

#include <unistd.h>

#include <iterator>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/profiler/clock.h"
#include "client/profiler/mapped_code.h"
#include "client/profiler/proc.h"
#include "core/base/status_macros.h"

namespace telesym::profiler {
namespace {

#if defined(__arm__) || defined(__aarch64__)
constexpr bool kArm = true;
#else
constexpr bool kArm = false;
#endif

constexpr char kJit[] = "[jit]";
constexpr size_t kMaxBinaries = 1000;
constexpr size_t kMaxWarnings = 100;
constexpr uint64_t kModuleCheckNanoseconds = 500'000'000;

// Some compilers map their code twice, through a file in memory.
bool MayBeGenerated(const perf::Image& image) {
  return image.id.empty() &&
         (image.path == perf::kAnonymous || absl::StartsWith(image.path, "/memfd:"));
}

// The sampled thread may have ended, and so may the first.
pid_t LiveTask(const perf::Sample& sample) {
  return access(ProcPath(sample.pid, "root").c_str(), F_OK) == 0 ? sample.pid : sample.tid;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Recorder>> Recorder::Start(RecorderOptions options) {
  ASSIGN_OR_RETURN(Events events, Events::Open(options.target, options.frequency));
  return std::unique_ptr<Recorder>(new Recorder(std::move(options), std::move(events)));
}

Recorder::Recorder(RecorderOptions options, Events events)
    : options_(std::move(options)), events_(std::move(events)) {
  if (!events_.kernel_refusal().empty()) {
    options_.warn("recording user code only, and no time in the kernel: " +
                  events_.kernel_refusal());
  } else if (kernel_.emplace().hidden()) {
    options_.warn(
        "the kernel's addresses are hidden, so its frames will have no names; run as root or with "
        "CAP_SYSLOG, with kernel.kptr_restrict at most 1");
  }
  Rescan();
  started_ = Now();
  Begin(started_);
}

void Recorder::Begin(uint64_t time) {
  const perf::Quantity cpu = {"cpu", "nanoseconds"};
  builder_.emplace(std::span(&cpu, 1), kArm);
  profile_began_ = time;
}

void Recorder::Rescan() {
  scan_began_ = Now();
  std::vector<pid_t> pids = {options_.target.pid};
  if (options_.target.kind == Target::Kind::kMachine) {
    pids = ListProcesses();
  } else if (started_ != 0) {
    for (const uint32_t pid : processes_.Pids()) pids.push_back(pid);
    pids = WithDescendants(std::move(pids));
  }
  processes_.Clear();
  Scan(pids, processes_);
  scan_ended_ = Now();
}

void Recorder::Poll() {
  horizon_ = Now();
  const auto take = [this](const perf::Record& record, uint64_t time) { Take(record, time); };
  if (events_.Drain(horizon_, take)) {
    if (kernel_) kernel_->Refresh(/*forced=*/true);
    Rescan();
  }
  SettleJits(/*all=*/false);
}

void Recorder::Take(const perf::Record& record, uint64_t time) {
  if (const auto* lost = std::get_if<perf::Lost>(&record)) {
    lost_ += lost->count;
  } else if (const auto* symbol = std::get_if<perf::KernelSymbol>(&record)) {
    if (kernel_) kernel_->Apply(*symbol);
  } else if (const auto* sample = std::get_if<perf::Sample>(&record)) {
    if (time < started_) return;
    if (time < scan_ended_) {
      ++lost_;
      return;
    }
    // Examining may change the regions, so it comes before any is held.
    perf::ForEachFrame(*sample, kArm, [&](const perf::Frame& frame) {
      if (frame.space != perf::Space::kUser) return true;
      const perf::Process* process = processes_.Find(sample->pid);
      const perf::Region* region = process != nullptr ? process->Find(frame.address) : nullptr;
      if (region != nullptr && region->value.image->id.empty() && !region->value.image->examined) {
        Examine(*sample, *region);
      }
      return region != nullptr || !frame.is_caller;
    });
    builder_->Add(*sample, processes_.Find(sample->pid), 0, events_.period(),
                  [&](const perf::Frame& frame, const perf::Region* region) {
                    return frame.space == perf::Space::kKernel
                               ? LocateInKernel(frame.address)
                               : LocateInProcess(*sample, region, frame.address);
                  });
  } else if (time < scan_began_) {
    return;
  } else if (const auto* mmap = std::get_if<perf::Mmap>(&record)) {
    processes_.Map(mmap->pid, mmap->start, mmap->end,
                   {perf::ImageOf(*mmap, time), mmap->offset - mmap->start});
  } else {
    processes_.Apply(record, time);
  }
}

void Recorder::Examine(const perf::Sample& sample, perf::Region region) {
  perf::Image& image = *region.value.image;
  const pid_t task = LiveTask(sample);
  if (image.path != perf::kAnonymous) image.id = Identify(task, region);
  if (!image.id.empty()) return;
  const std::vector<perf::Region> parts = FindRemappedCode(task, region);
  // Processes that were forked from this one share the image, and have yet to find the parts, or
  // may still be there to be examined when this one is not.
  const bool own =
      !parts.empty() || access(absl::StrCat("/proc/", task, "/root").c_str(), F_OK) != 0;
  if (own) region.value.image = std::make_shared<perf::Image>(image);
  region.value.image->examined = true;
  if (!own) return;
  processes_.Map(sample.pid, region.start, region.end, region.value);
  for (const perf::Region& part : parts) {
    processes_.Map(sample.pid, part.start, part.end, part.value);
  }
}

uint64_t Recorder::LocateInKernel(uint64_t address) {
  if (!kernel_) return builder_->Locate(nullptr, address);
  const perf::Region& core = kernel_->core();
  if (core.start <= address && address < core.end) {
    const perf::Image& image = *core.value.image;
    if (options_.keep_binaries && !image.id.empty() && !binaries_.contains(image.id)) {
      binaries_[image.id] = {"kallsyms", std::nullopt, /*is_kernel=*/true};
    }
    return builder_->Locate(&core, address);
  }
  if (horizon_ - kernel_checked_at_ > kModuleCheckNanoseconds) {
    kernel_checked_at_ = horizon_;
    kernel_->Refresh(/*forced=*/false);
  }
  const std::optional<Kernel::Symbol> symbol = kernel_->Find(address);
  return symbol ? builder_->LocateNamed(symbol->owner, symbol->name, address)
                : builder_->Locate(nullptr, address);
}

uint64_t Recorder::LocateInProcess(const perf::Sample& sample, const perf::Region* region,
                                   uint64_t address) {
  if (region == nullptr) return builder_->Locate(nullptr, address);
  const perf::Image& image = *region->value.image;
  if (MayBeGenerated(image)) return LocateGenerated(sample, address);
  if (options_.keep_binaries && !image.id.empty() && binaries_.size() < kMaxBinaries &&
      !binaries_.contains(image.id)) {
    binaries_[image.id] = {image.path, OpenBinary(LiveTask(sample), *region)};
  }
  return builder_->Locate(region, address);
}

uint64_t Recorder::LocateGenerated(const perf::Sample& sample, uint64_t address) {
  const perf::Process& process = *processes_.Find(sample.pid);
  auto found = jits_.find(process.serial());
  if (found == jits_.end()) {
    JitMap map(sample.pid, LiveTask(sample), WallTime(process.start_time()), jit_memory_);
    found = jits_.emplace(process.serial(), Jit{sample.pid, std::move(map)}).first;
  }
  Jit& jit = found->second;
  if (std::exchange(jit.updated_at, horizon_) != horizon_) WarnOnce(jit.map.Update(false));
  if (const std::string* name = jit.map.Find(address)) {
    return builder_->LocateNamed(kJit, *name, address);
  }
  uint64_t& location = jit.unnamed[address];
  if (location == 0) location = builder_->LocateUnnamed(address);
  return location;
}

// A map may be written late: from a buffer, on request, or as the process ends.
void Recorder::SettleJits(bool all) {
  for (auto at = jits_.begin(); at != jits_.end();) {
    Jit& jit = at->second;
    const perf::Process* process = processes_.Find(jit.pid);
    const bool gone = process == nullptr || process->serial() != at->first;
    if ((gone || all) && !jit.unnamed.empty()) {
      // After an exec, or under a reused PID, the file may be the next program's.
      const bool succeeded = gone && process != nullptr;
      if (!succeeded) WarnOnce(jit.map.Update(gone || process->exited()));
      for (const auto& [address, location] : std::exchange(jit.unnamed, {})) {
        if (const std::string* name = jit.map.Find(address)) builder_->Name(location, kJit, *name);
      }
    }
    at = gone ? jits_.erase(at) : std::next(at);
  }
}

void Recorder::WarnOnce(const absl::Status& status) {
  if (!status.ok() && warned_.size() < kMaxWarnings && warned_.emplace(status.message()).second) {
    options_.warn(status.message());
  }
}

Recording Recorder::Cut() {
  Poll();
  SettleJits(/*all=*/true);
  Recording recording;
  recording.samples = builder_->sample_count();
  recording.lost = std::exchange(lost_, 0) + events_.TakeLost();
  recording.binaries = std::exchange(binaries_, {});
  if (recording.lost > 0) builder_->Comment(absl::StrCat("lost ", recording.lost, " samples"));
  recording.profile = std::move(*builder_).FinishEncoded();
  recording.profile.set_period(events_.period());
  recording.profile.set_time_nanos(absl::ToUnixNanos(WallTime(profile_began_)));
  recording.profile.set_duration_nanos(horizon_ - profile_began_);
  Begin(horizon_);
  return recording;
}

}  // namespace telesym::profiler
