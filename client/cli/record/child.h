// The command that is being recorded.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/file.h"

namespace telesym::cli {

class Child {
 public:
  // Forks a process that waits for Release, and then runs with the signal mask `mask`. The caller
  // must have no other thread yet.
  static absl::StatusOr<std::unique_ptr<Child>> Fork(std::vector<std::string> words,
                                                     const sigset_t& mask);

  Child(pid_t pid, std::string name, File channel)
      : pid_(pid), name_(std::move(name)), channel_(std::move(channel)) {}
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { End(SIGTERM); }

  pid_t pid() const { return pid_; }

  // Returns once the command has started, or has failed to.
  absl::Status Release();

  // Once it has ended: its exit status, or 128 and the signal's number, as a shell gives them.
  std::optional<int> Status();

  // Sends `signal` unless that is 0, kills the process if it has not ended 5 s later, and waits.
  void End(int signal);

 private:
  pid_t pid_;
  std::string name_;
  File channel_;
  std::optional<int> status_;
};

}  // namespace telesym::cli
