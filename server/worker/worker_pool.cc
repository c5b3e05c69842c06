#include "server/worker/worker_pool.h"

#include <sys/wait.h>

#include <algorithm>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "core/base/module_id.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "server/worker/job.pb.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

constexpr size_t kMaxMessageSize = 2048;
constexpr size_t kMaxFactsSize = 1 << 20;
constexpr int kMaxAliases = 16;

absl::Status Nonsense() { return absl::InternalError("reading it left the worker confused"); }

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

bool IsCanonicalId(const std::string& text) {
  const absl::StatusOr<ModuleId> id = ModuleId::Parse(text);
  return id.ok() && id->ToString() == text;
}

bool IsStrongId(const std::string& text) {
  if (!IsCanonicalId(text)) return false;
  const ModuleId::Kind kind = ModuleId::Parse(text)->kind();
  return kind == ModuleId::Kind::kGnu || kind == ModuleId::Kind::kSha256 ||
         kind == ModuleId::Kind::kApk;
}

}  // namespace

absl::StatusOr<JobResult> WorkerPool::Run(Job& job, std::span<const File* const> files,
                                          const Cancelled& cancelled) {
  while (!free_.try_acquire_for(absl::ToChronoMilliseconds(kCancellationInterval))) {
    if (cancelled()) return absl::CancelledError("the call was cancelled");
  }
  const absl::Cleanup release = [&] { free_.release(); };
  job.set_memory_limit(options_.memory_limit);
  const absl::StatusOr<ProcessResult> process =
      RunProcess(options_.command, job.SerializeAsString(), files,
                 absl::Now() + options_.time_limit, cancelled);
  if (absl::IsDeadlineExceeded(process.status())) {
    return absl::ResourceExhaustedError(absl::StrCat("reading it takes longer than the limit of ",
                                                     absl::FormatDuration(options_.time_limit),
                                                     "; raise telesymd's --worker-timeout"));
  }
  if (absl::IsOutOfRange(process.status())) return Nonsense();
  RETURN_IF_ERROR(process.status());
  spdlog::debug("a worker took {:.3f} s of CPU and {} KiB", absl::ToDoubleSeconds(process->cpu),
                process->peak_kib);
  return ResultOf(*process);
}

absl::StatusOr<FileFacts> WorkerPool::Inspect(const File& file, const Cancelled& cancelled) {
  // The worker must not be able to change bytes whose digest has been checked.
  const absl::StatusOr<File> read_only = File::Open(absl::StrCat("/proc/self/fd/", file.fd()));
  if (!read_only.ok()) return absl::UnavailableError(read_only.status().message());
  Job job;
  job.set_kind(Job::KIND_INSPECT);
  job.add_names();
  const File* const input = &*read_only;
  ASSIGN_OR_RETURN(JobResult result, Run(job, {&input, 1}, cancelled));
  const FileFacts& facts = result.facts();
  if (!IsStrongId(facts.id()) || facts.aliases_size() > kMaxAliases ||
      !std::ranges::all_of(facts.aliases(), IsCanonicalId)) {
    return Nonsense();
  }
  if (facts.ByteSizeLong() > kMaxFactsSize) {
    return absl::ResourceExhaustedError("its list of code ranges passes the limit of 1 MiB");
  }
  return std::move(*result.mutable_facts());
}

absl::Status WorkerPool::Convert(std::span<const NamedFile> files, const File& out,
                                 const Cancelled& cancelled) {
  Job job;
  job.set_kind(Job::KIND_CONVERT);
  std::vector<const File*> descriptors;
  for (const NamedFile& file : files) {
    job.add_names(file.name);
    descriptors.push_back(&file.file);
  }
  descriptors.push_back(&out);
  return Run(job, descriptors, cancelled).status();
}

}  // namespace telesym
