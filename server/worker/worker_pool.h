// Has uploads parsed in short-lived worker processes, a few at a time and under limits.
#pragma once

#include <cstdint>
#include <optional>
#include <semaphore>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "core/base/module_id.h"
#include "core/convert/file_facts.pb.h"
#include "server/worker/fork_server.h"
#include "server/worker/subprocess.h"

namespace telesym {

class Job;
class JobResult;

struct NamedFile {
  std::string name;
  File file;
  // As in NamedBytes.
  std::vector<std::string> provides;
  bool incomplete;
};

// Whether an error is due to the files, and so would happen again.
inline bool IsLasting(const absl::Status& status) {
  return !status.ok() && !absl::IsUnavailable(status) && !absl::IsCancelled(status);
}

// Thread-safe; a call waits for a free worker. It fails with INVALID_ARGUMENT for a bad file,
// RESOURCE_EXHAUSTED past a limit, INTERNAL if the worker crashes or talks nonsense, CANCELLED, or
// UNAVAILABLE if the fault is the machine's. A worker cannot change its inputs, and has ended by
// the time that a call returns, so what it wrote stays as the caller finds it. That is still
// untrusted.
class WorkerPool {
 public:
  struct Options {
    // A program that runs WorkerMain or, if it `forks`, ForkedWorkerMain.
    std::vector<std::string> command;
    bool forks = false;
    int size = 2;
    uint64_t memory_limit = uint64_t{4} << 30;
    absl::Duration time_limit = absl::Minutes(10);
    // The most for one worker. It gets fewer if their stacks would take much of its memory.
    int threads = DefaultThreads();
    // Leaves out the seccomp filter.
    bool unconfined = false;
  };

  enum class Dwarf : bool { kRead, kLeaveOut };

  // The machine's cores, but at most 8.
  static int DefaultThreads();

  explicit WorkerPool(Options options);

  int size() const { return options_.size; }
  uint64_t memory_limit() const { return options_.memory_limit; }
  // The error for a job that needs more than that.
  absl::Status OutOfMemory() const;

  // Whatever the worker said, the facts are as CheckedFacts promises.
  absl::StatusOr<FileFacts> Inspect(const File& file, const std::optional<ModuleId>& given_id,
                                    const Cancelled& cancelled);
  // Writes the member of `file` with this `entry` or, given none, its rewritten form, to the empty
  // file `out`.
  absl::Status Derive(const File& file, std::optional<int> member, const File& out,
                      const Cancelled& cancelled);
  // Writes the index of `files` to the empty file `out`. If several threads run out of memory,
  // a second worker tries with one, which holds less at a time.
  absl::Status Convert(std::span<const NamedFile> files, Dwarf dwarf, const File& out,
                       const Cancelled& cancelled);
  // Writes the code map of the binary `file` to the empty file `out`.
  absl::Status MapCode(const File& file, const File& out, const Cancelled& cancelled);

 private:
  // `out` may be null.
  absl::StatusOr<JobResult> Run(Job& job, std::span<const File* const> inputs, const File* out,
                                const Cancelled& cancelled);
  absl::StatusOr<JobResult> RunNow(Job& job, std::span<const File* const> inputs, const File* out,
                                   const Cancelled& cancelled);

  const Options options_;
  std::optional<ForkServer> fork_server_;
  std::counting_semaphore<> free_;
};

}  // namespace telesym
