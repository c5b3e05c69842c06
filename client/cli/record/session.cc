#include "client/cli/record/session.h"

#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <memory>
#include <optional>
#include <utility>

#include "client/cli/format.h"
#include "client/cli/record/child.h"
#include "client/cli/record/courier.h"
#include "client/cli/record/output.h"
#include "client/profiler/clock.h"
#include "client/profiler/proc.h"
#include "client/profiler/recorder.h"
#include "core/base/status_macros.h"
#include "core/profile/pprof_file.h"

namespace telesym::cli {
namespace {

using profiler::Target;

constexpr absl::Duration kPollPeriod = absl::Milliseconds(100);

absl::Duration Uptime() { return absl::Nanoseconds(profiler::Now()); }

// Each sampled thread takes two descriptors for each CPU.
void RaiseFileLimit() {
  rlimit limit = {};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

class Session {
 public:
  Session(const RecordPlan& plan, Output output) : plan_(plan), output_(std::move(output)) {}

  absl::StatusOr<int> Run(const client::ClientOptions& daemon) {
    // Threads inherit the mask, so this comes before the client starts any.
    sigset_t handled;
    sigset_t original;
    sigemptyset(&handled);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGCHLD}) {
      // As under nohup.
      struct sigaction action = {};
      sigaction(signal, nullptr, &action);
      if (signal != SIGHUP || action.sa_handler != SIG_IGN) sigaddset(&handled, signal);
    }
    pthread_sigmask(SIG_BLOCK, &handled, &original);
    signals_ = File(signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK));
    if (signals_.fd() < 0) return ErrnoError("cannot wait for signals");

    RETURN_IF_ERROR(Start(daemon, original));
    const std::optional<int> signal = Sample();
    const std::optional<int> status = child_ ? child_->Status() : std::nullopt;
    const absl::Status written = Write();
    recorder_.reset();
    if (child_) child_->End(signal.value_or(SIGTERM));
    // The profile is safe, so another signal may cut the wait for the daemon short. Those that
    // have come already, as from `timeout`, which sends two, do not.
    while (TakeSignal()) {
    }
    pthread_sigmask(SIG_SETMASK, &original, nullptr);
    courier_.reset();
    RETURN_IF_ERROR(written);
    return signal ? 0 : status.value_or(0);
  }

 private:
  absl::Status Start(const client::ClientOptions& daemon, const sigset_t& mask) {
    if (!plan_.command.empty()) {
      ASSIGN_OR_RETURN(child_, Child::Fork(plan_.command, mask));
    }
    // A reader of the messages that goes away must not cost the profile.
    std::signal(SIGPIPE, SIG_IGN);
    RaiseFileLimit();
    // Left alone, glibc raises this, and then keeps the large buffers of each profile and upload.
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    Target target = {Target::Kind::kMachine};
    if (plan_.pid != 0) {
      // A thread's ID stands for its process.
      const std::vector<uint32_t> group = profiler::StatusNumbers(plan_.pid, "Tgid");
      pid_ = group.empty() ? plan_.pid : static_cast<pid_t>(group[0]);
      target = {Target::Kind::kProcess, pid_};
      process_ = File(syscall(SYS_pidfd_open, pid_, 0));
    } else if (!plan_.all) {
      target = {Target::Kind::kCommand, child_->pid()};
    }
    if (plan_.upload || plan_.symbolize) {
      ASSIGN_OR_RETURN(client::Client client, client::Client::Create(daemon));
      courier_.emplace(std::move(client), daemon.timeout, plan_.symbolize);
    }
    ASSIGN_OR_RETURN(recorder_,
                     profiler::Recorder::Start({target, plan_.frequency, plan_.upload, Say}));
    if (child_) return child_->Release();
    Say(absl::StrCat("recording ", plan_.all ? "the whole machine" : absl::StrCat("process ", pid_),
                     " at ", plan_.frequency, " Hz; Ctrl-C stops"));
    return absl::OkStatus();
  }

  // If a signal to stop has come, returns the one to pass on. That is 0 for one from the terminal,
  // which the command has had too.
  std::optional<int> TakeSignal() const {
    for (signalfd_siginfo info = {}; read(signals_.fd(), &info, sizeof info) == sizeof info;) {
      if (info.ssi_signo != SIGCHLD) return info.ssi_code == SI_KERNEL ? 0 : info.ssi_signo;
    }
    return std::nullopt;
  }

  // Returns as TakeSignal does, when it is time to stop.
  std::optional<int> Sample() {
    std::vector<pollfd> fds = {{process_.fd(), POLLIN, 0}, {signals_.fd(), POLLIN, 0}};
    for (const int fd : recorder_->fds()) fds.push_back({fd, POLLIN, 0});
    const absl::Duration start = Uptime();
    const absl::Duration end = start + plan_.duration;
    absl::Duration cut = start + plan_.interval;
    for (;;) {
      const timespec wait = absl::ToTimespec(
          std::clamp(std::min(end, cut) - Uptime(), absl::ZeroDuration(), kPollPeriod));
      ppoll(fds.data(), fds.size(), &wait, nullptr);
      if (const std::optional<int> signal = TakeSignal()) return signal;
      // Linux before 5.3 has no descriptor for a process.
      const bool ended = process_.fd() >= 0 ? fds[0].revents != 0
                                            : pid_ != 0 && kill(pid_, 0) != 0 && errno == ESRCH;
      const absl::Duration now = Uptime();
      if (ended || now >= end || (child_ && child_->Status())) return std::nullopt;
      if (now < cut) {
        recorder_->Poll();
        continue;
      }
      // A full disk may pass, so it costs only this interval.
      if (const absl::Status status = Write(); !status.ok()) Say(status.message());
      malloc_trim(0);
      cut = start + absl::Floor(now - start, plan_.interval) + plan_.interval;
    }
  }

  absl::Status Write() {
    profiler::Recording recording = recorder_->Cut();
    std::string path = output_.PathAt(absl::FromUnixNanos(recording.profile.time_nanos()));
    std::string contents = profile::WritePprof(std::exchange(recording.profile, {}));
    RETURN_IF_ERROR(WriteAtomically(path, contents));
    Say(absl::StrCat("wrote ", Count(recording.samples, "sample"), " to ", path));
    if (recording.lost > 0) {
      Say(absl::StrCat("lost ", Count(recording.lost, "sample"), " because the agent fell behind; ",
                       "lower --frequency, or raise the agent's priority"));
    }
    if (courier_) {
      courier_->Send({std::move(path), std::move(contents), std::move(recording.binaries)});
    }
    return absl::OkStatus();
  }

  const RecordPlan& plan_;
  const Output output_;
  File signals_{-1};
  pid_t pid_ = 0;
  File process_{-1};
  std::unique_ptr<Child> child_;
  std::optional<Courier> courier_;
  std::unique_ptr<profiler::Recorder> recorder_;
};

}  // namespace

absl::StatusOr<int> RunRecording(const RecordPlan& plan, client::ClientOptions daemon) {
  ASSIGN_OR_RETURN(Output output,
                   Output::Create(plan.output, plan.interval != absl::InfiniteDuration()));
  // Each profile gets one message about the daemon.
  daemon.on_retry = nullptr;
  return Session(plan, std::move(output)).Run(daemon);
}

}  // namespace telesym::cli
