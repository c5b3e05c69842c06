#include "server/worker/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "core/base/status_macros.h"

namespace telesym {
namespace {

constexpr size_t kMaxOutput = 16 << 20;

// Reads `pipe` to its end, then waits for the process, which by then is nearly always exiting.
absl::StatusOr<ProcessResult> Collect(pid_t pid, const File& pipe, absl::Time deadline,
                                      const Cancelled& cancelled) {
  ProcessResult result;
  pollfd watched = {.fd = pipe.fd(), .events = POLLIN, .revents = 0};
  rusage usage = {};
  while (watched.fd >= 0 || wait4(pid, &result.wait_status, WNOHANG, &usage) == 0) {
    const absl::Duration left = deadline - absl::Now();
    if (left <= absl::ZeroDuration()) return absl::DeadlineExceededError("out of time");
    if (cancelled()) return CallCancelled();
    const timespec wait = absl::ToTimespec(
        std::min(left, watched.fd >= 0 ? kCancellationInterval : absl::Microseconds(200)));
    if (ppoll(&watched, 1, &wait, nullptr) <= 0) continue;
    std::array<char, 65536> buffer;
    const ssize_t count = TEMP_FAILURE_RETRY(read(pipe.fd(), buffer.data(), buffer.size()));
    if (count > 0) {
      result.output.append(buffer.data(), count);
    } else {
      watched.fd = -1;
    }
    if (result.output.size() > kMaxOutput) return absl::OutOfRangeError("it printed too much");
  }
  result.cpu =
      absl::DurationFromTimeval(usage.ru_utime) + absl::DurationFromTimeval(usage.ru_stime);
  result.peak_kib = usage.ru_maxrss;
  return result;
}

}  // namespace

absl::Status CannotStart(int error) {
  return absl::UnavailableError(absl::StrCat("cannot start a worker: ", std::strerror(error)));
}

absl::StatusOr<pid_t> Spawn(const std::vector<std::string>& command, std::span<const int> fds) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const absl::Cleanup destroy = [&] { posix_spawn_file_actions_destroy(&actions); };
  const int count = static_cast<int>(fds.size());
  // Copies above the targets, so that no dup2 overwrites the source of another.
  std::vector<File> copies;
  for (int target = 0; target < count; ++target) {
    const int copy = copies.emplace_back(fcntl(fds[target], F_DUPFD_CLOEXEC, count)).fd();
    if (copy < 0) return CannotStart();
    if (int error = posix_spawn_file_actions_adddup2(&actions, copy, target)) {
      return CannotStart(error);
    }
  }
  if (int error = posix_spawn_file_actions_addclosefrom_np(&actions, count)) {
    return CannotStart(error);
  }
  std::vector<char*> argv(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) argv[i] = const_cast<char*>(command[i].c_str());
  // The daemon's environment may hold secrets, and the child needs only to find its libraries.
  const char* libraries = getenv("LD_LIBRARY_PATH");
  std::string variable = absl::StrCat("LD_LIBRARY_PATH=", libraries != nullptr ? libraries : "");
  const std::array<char*, 2> environment = {variable.data(), nullptr};
  pid_t pid = 0;
  if (int error = posix_spawn(&pid, argv[0], &actions, nullptr, argv.data(), environment.data())) {
    return CannotStart(error);
  }
  return pid;
}

void Kill(pid_t pid) {
  kill(pid, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid, nullptr, 0));
}

absl::StatusOr<ProcessResult> RunProcess(Starter start, absl::string_view input,
                                         std::span<const File* const> files, absl::Time deadline,
                                         const Cancelled& cancelled) {
  const absl::StatusOr<File> in = File::InMemory(input);
  const File null(open("/dev/null", O_WRONLY | O_CLOEXEC));
  std::array<int, 2> ends = {};
  if (!in.ok() || lseek(in->fd(), 0, SEEK_SET) != 0 || pipe2(ends.data(), O_CLOEXEC) != 0) {
    return CannotStart();
  }
  const File out(ends[0]);
  pid_t pid = 0;
  {
    const File child_end(ends[1]);
    std::vector<int> fds = {in->fd(), child_end.fd(), null.fd()};
    for (const File* file : files) fds.push_back(file->fd());
    ASSIGN_OR_RETURN(pid, start(fds));
  }
  absl::StatusOr<ProcessResult> result = Collect(pid, out, deadline, cancelled);
  if (!result.ok()) Kill(pid);
  return result;
}

}  // namespace telesym
