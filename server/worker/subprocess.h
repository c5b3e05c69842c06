// Runs a child process to its end, with only the descriptors that it is given.
#pragma once

#include <sys/types.h>

#include <cerrno>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "core/base/cancelled.h"
#include "core/base/file.h"

namespace telesym {

struct ProcessResult {
  int wait_status = 0;
  std::string output;
  absl::Duration cpu;
  int64_t peak_kib = 0;  // Resident. It starts from the parent's.
};

absl::Status CannotStart(int error = errno);

// Starts a child whose descriptor N is `fds[N]`, and which has none of the daemon's environment.
absl::StatusOr<pid_t> Spawn(const std::vector<std::string>& command, std::span<const int> fds);
using Starter = absl::FunctionRef<absl::StatusOr<pid_t>(std::span<const int> fds)>;

// Kills a child, and waits for it.
void Kill(pid_t pid);

// `input` is the child's standard input, and `files` are its descriptors from 3 on. The child is
// killed at the deadline (DEADLINE_EXCEEDED), when cancelled (CANCELLED), or when it prints more
// than 16 MiB (OUT_OF_RANGE). UNAVAILABLE if it cannot be started.
absl::StatusOr<ProcessResult> RunProcess(Starter start, absl::string_view input,
                                         std::span<const File* const> files, absl::Time deadline,
                                         const Cancelled& cancelled);

}  // namespace telesym
