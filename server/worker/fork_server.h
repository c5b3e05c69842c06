// Starts workers as copies of a process that has already loaded the program. Loading its libraries
// takes longer than converting a small file.
#pragma once

#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/file.h"
#include "server/access/executor.h"

namespace telesym {

// The daemon's end. The server is started when it is first needed, and again if it has ended. It
// holds none of the daemon's memory, and reads no upload. Thread-safe.
class ForkServer {
 public:
  // `command` is a program that calls ServeForks.
  explicit ForkServer(std::vector<std::string> command) : command_(std::move(command)) {}
  ~ForkServer() { Stop(); }

  // As Spawn: the worker is a child of the caller's process.
  absl::StatusOr<pid_t> Fork(std::span<const int> fds);

  // Copies share their server's addresses and stack canary, which an upload could learn by crashing
  // one after another. Later workers come from a new server.
  void Stop();

 private:
  absl::Status Start();
  void StopLocked();

  const std::vector<std::string> command_;
  // A worker is killed when the thread that started its server ends, so that must be a lasting one.
  Executor parent_{1};
  std::mutex mutex_;
  pid_t pid_ = 0;
  File socket_{-1};
};

// The server's end. It returns only in each copy, with the descriptors that Fork was given.
void ServeForks();

}  // namespace telesym
