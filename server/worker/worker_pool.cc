#include "server/worker/worker_pool.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "server/access/admission.h"
#include "server/metrics/metrics.h"
#include "server/worker/facts_check.h"
#include "server/worker/job.pb.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

constexpr size_t kMaxMessageSize = 2048;
// A thread's stack counts in full, and is usually 8 MiB.
constexpr uint64_t kMemoryPerThread = 64 << 20;

absl::Status MachineError(const absl::Status& status) {
  return absl::UnavailableError(status.message());
}

absl::StatusOr<JobResult> ResultOf(const ProcessResult& process) {
  if (WIFSIGNALED(process.wait_status)) {
    return absl::InternalError(
        absl::StrCat("reading it crashed the worker: ", strsignal(WTERMSIG(process.wait_status))));
  }
  JobResult result;
  if (process.wait_status != 0) {
    return absl::InternalError(absl::StrCat("reading it ended the worker with exit status ",
                                            WEXITSTATUS(process.wait_status)));
  }
  if (!result.ParseFromString(process.output)) return Nonsense();
  const std::string message = ValidUtf8(result.message().substr(0, kMaxMessageSize));
  switch (const auto code = static_cast<absl::StatusCode>(result.code())) {
    case absl::StatusCode::kOk:
      return result;
    case absl::StatusCode::kResourceExhausted:
    case absl::StatusCode::kUnavailable:
      return absl::Status(code, message);
    default:
      return absl::InvalidArgumentError(message);
  }
}

}  // namespace

int WorkerPool::DefaultThreads() {
  return std::clamp<int>(std::thread::hardware_concurrency(), 1, 8);
}

WorkerPool::WorkerPool(Options options) : options_(std::move(options)), free_(options_.size) {
  if (options_.forks) fork_server_.emplace(options_.command);
}

absl::Status WorkerPool::OutOfMemory() const {
  return absl::ResourceExhaustedError(
      absl::StrCat("reading it takes more than the limit of ", options_.memory_limit >> 20,
                   " MiB of memory; raise telesymd's --worker-memory"));
}

absl::StatusOr<JobResult> WorkerPool::RunNow(Job& job, std::span<const File* const> inputs,
                                             const File* out, const Cancelled& cancelled) {
  std::vector<const File*> files(inputs.begin(), inputs.end());
  // A worker must not be able to change bytes whose digest has been checked.
  std::deque<File> copies;
  for (const File*& file : files) {
    if ((fcntl(file->fd(), F_GETFL) & O_ACCMODE) == O_RDONLY) continue;
    absl::StatusOr<File> copy = File::Open(absl::StrCat("/proc/self/fd/", file->fd()));
    if (!copy.ok()) return MachineError(copy.status());
    file = &copies.emplace_back(*std::move(copy));
  }
  if (out != nullptr) files.push_back(out);

  job.set_memory_limit(options_.memory_limit);
  job.set_unconfined(options_.unconfined);
  if (job.threads() == 0) {
    job.set_threads(std::max<uint64_t>(
        1, std::min<uint64_t>(options_.threads, options_.memory_limit / kMemoryPerThread)));
  }
  const auto start = [&](std::span<const int> fds) {
    return fork_server_ ? fork_server_->Fork(fds) : Spawn(options_.command, fds);
  };
  const absl::StatusOr<ProcessResult> process = RunProcess(
      start, job.SerializeAsString(), files, absl::Now() + options_.time_limit, cancelled);
  const bool orderly = process.ok() && process->wait_status == 0;
  if (fork_server_ && !orderly) fork_server_->Stop();
  if (absl::IsDeadlineExceeded(process.status())) {
    return absl::ResourceExhaustedError(absl::StrCat("reading it takes longer than the limit of ",
                                                     absl::FormatDuration(options_.time_limit),
                                                     "; raise telesymd's --worker-timeout"));
  }
  if (absl::IsOutOfRange(process.status())) return Nonsense();
  RETURN_IF_ERROR(process.status());
  spdlog::debug("a worker took {:.3f} s of CPU and {} KiB", absl::ToDoubleSeconds(process->cpu),
                process->peak_kib);
  if (process->wait_status == W_EXITCODE(EXIT_STATUS_OUT_OF_MEMORY, 0)) return OutOfMemory();
  return ResultOf(*process);
}

absl::StatusOr<JobResult> WorkerPool::Run(Job& job, std::span<const File* const> inputs,
                                          const File* out, const Cancelled& cancelled) {
  metrics::AddConversionsWaiting(1);
  absl::Cleanup waited = [] { metrics::AddConversionsWaiting(-1); };
  const auto interval = absl::ToChronoMilliseconds(kCancellationInterval);
  for (WorkerTurn turn; !turn.Await(interval) || !free_.try_acquire_for(interval);) {
    if (cancelled()) return CallCancelled();
  }
  std::move(waited).Invoke();
  const absl::Cleanup release = [&] { free_.release(); };
  const metrics::Stopwatch watch;
  absl::StatusOr<JobResult> result = RunNow(job, inputs, out, cancelled);
  metrics::CountConversion(
      absl::AsciiStrToLower(absl::StripPrefix(Job::Kind_Name(job.kind()), "KIND_")),
      result.status().code(), watch.Seconds());
  return result;
}

absl::StatusOr<FileFacts> WorkerPool::Inspect(const File& file,
                                              const std::optional<ModuleId>& given_id,
                                              const Cancelled& cancelled) {
  const absl::StatusOr<uint64_t> size = file.Size();
  if (!size.ok()) return MachineError(size.status());
  Job job;
  job.set_kind(Job::KIND_INSPECT);
  job.add_inputs();
  if (given_id) job.set_given_id(given_id->ToString());
  ASSIGN_OR_RETURN(const JobResult result, Run(job, std::array{&file}, nullptr, cancelled));
  return CheckedFacts(result.facts(), *size, given_id);
}

absl::Status WorkerPool::Derive(const File& file, std::optional<int> member, const File& out,
                                const Cancelled& cancelled) {
  Job job;
  job.set_kind(member ? Job::KIND_WRITE_MEMBER : Job::KIND_REWRITE);
  job.add_inputs();
  job.set_member(member.value_or(0));
  RETURN_IF_ERROR(Run(job, std::array{&file}, &out, cancelled).status());
  // The rewritten form is stored in the place of a file that was admitted by its own size.
  constexpr uint64_t kMaxGrowth = 4;
  const bool swollen = out.Size().value_or(0) > kMaxGrowth * file.Size().value_or(0);
  return !member && swollen ? Nonsense() : absl::OkStatus();
}

absl::Status WorkerPool::Convert(std::span<const NamedFile> files, Dwarf dwarf, const File& out,
                                 const Cancelled& cancelled) {
  Job job;
  job.set_kind(Job::KIND_CONVERT);
  job.set_without_dwarf(dwarf == Dwarf::kLeaveOut);
  std::vector<const File*> inputs;
  for (const NamedFile& file : files) {
    Job::Input& input = *job.add_inputs();
    input.set_name(file.name);
    input.set_incomplete(file.incomplete);
    input.mutable_provides()->Assign(file.provides.begin(), file.provides.end());
    inputs.push_back(&file.file);
  }
  absl::Status first = Run(job, inputs, &out, cancelled).status();
  if (first != OutOfMemory() || job.threads() == 1) return first;

  if (ftruncate(out.fd(), 0) != 0 || lseek(out.fd(), 0, SEEK_SET) != 0) {
    return MachineError(ErrnoError("cannot empty a worker's output"));
  }
  job.set_threads(1);
  return Run(job, inputs, &out, cancelled).status();
}

absl::Status WorkerPool::MapCode(const File& file, const File& out, const Cancelled& cancelled) {
  Job job;
  job.set_kind(Job::KIND_MAP_CODE);
  job.add_inputs();
  return Run(job, std::array{&file}, &out, cancelled).status();
}

}  // namespace telesym
