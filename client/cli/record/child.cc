#include "client/cli/record/child.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "absl/time/clock.h"

namespace telesym::cli {

absl::StatusOr<std::unique_ptr<Child>> Child::Fork(std::vector<std::string> words,
                                                   const sigset_t& mask) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    return ErrnoError("cannot start the command");
  }
  File ours(ends[0]);
  const File theirs(ends[1]);
  // If whoever started us ignores this signal, the kernel would discard the exit status.
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t pid = fork();
  if (pid < 0) return ErrnoError("cannot start the command");
  if (pid > 0) return std::make_unique<Child>(pid, words[0], std::move(ours));

  close(ours.fd());
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  if (char go = 0; read(theirs.fd(), &go, 1) == 1) {
    execvp(arguments[0], arguments.data());
    const int error = errno;
    send(theirs.fd(), &error, sizeof error, MSG_NOSIGNAL);
  }
  _exit(EXIT_FAILURE);
}

absl::Status Child::Release() {
  int error = 0;
  // A successful exec closes the other end.
  if (send(channel_.fd(), "", 1, MSG_NOSIGNAL) != 1 ||
      TEMP_FAILURE_RETRY(read(channel_.fd(), &error, sizeof error)) < 0) {
    error = errno;
  }
  return absl::ErrnoToStatus(error, "cannot run " + name_);
}

std::optional<int> Child::Status() {
  if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  return status_;
}

void Child::End(int signal) {
  if (Status()) return;
  if (signal != 0) kill(pid_, signal);
  const absl::Time deadline = absl::Now() + absl::Seconds(5);
  while (!Status()) {
    if (absl::Now() > deadline) kill(pid_, SIGKILL);
    absl::SleepFor(absl::Milliseconds(10));
  }
}

}  // namespace telesym::cli
