#include "server/worker/worker_pool.h"

#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "core/base/module_id.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "server/metrics/metrics.h"
#include "server/worker/job.pb.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

constexpr size_t kMaxMessageSize = 2048;
constexpr size_t kMaxFactsSize = 4 << 20;
constexpr int kMaxAliases = 16;
constexpr int kMaxMembers = 1000;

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

// These become parts of the store's keys.
bool IsSupplementKey(const std::string& key) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(key, absl::MaxSplits(':', 1));
  const auto& [type, hex] = parts;
  return !type.empty() && type.size() <= 16 && std::ranges::all_of(type, absl::ascii_islower) &&
         !hex.empty() && hex.size() <= 2 * ModuleId::kMaxSize &&
         hex.find_first_not_of("0123456789abcdef") == absl::string_view::npos;
}

bool AreWellFormed(const FileFacts& facts) {
  return IsStrongId(facts.id()) && facts.aliases_size() <= kMaxAliases &&
         facts.members_size() <= kMaxMembers &&
         std::ranges::all_of(facts.aliases(), IsCanonicalId) &&
         std::ranges::all_of(facts.provides(), IsSupplementKey) &&
         std::ranges::all_of(facts.needs(), IsSupplementKey);
}

// A worker must not be able to change bytes whose digest has been checked.
absl::StatusOr<File> ReadOnly(const File& file) {
  absl::StatusOr<File> copy = File::Open(absl::StrCat("/proc/self/fd/", file.fd()));
  if (!copy.ok()) return absl::UnavailableError(copy.status().message());
  return copy;
}

absl::StatusOr<JobResult> RunNow(const WorkerPool::Options& options, Job& job,
                                 std::span<const File* const> files, const Cancelled& cancelled) {
  job.set_memory_limit(options.memory_limit);
  const absl::StatusOr<ProcessResult> process = RunProcess(
      options.command, job.SerializeAsString(), files, absl::Now() + options.time_limit, cancelled);
  if (absl::IsDeadlineExceeded(process.status())) {
    return absl::ResourceExhaustedError(absl::StrCat("reading it takes longer than the limit of ",
                                                     absl::FormatDuration(options.time_limit),
                                                     "; raise telesymd's --worker-timeout"));
  }
  if (absl::IsOutOfRange(process.status())) return Nonsense();
  RETURN_IF_ERROR(process.status());
  spdlog::debug("a worker took {:.3f} s of CPU and {} KiB", absl::ToDoubleSeconds(process->cpu),
                process->peak_kib);
  return ResultOf(*process);
}

}  // namespace

absl::StatusOr<JobResult> WorkerPool::Run(Job& job, std::span<const File* const> files,
                                          const Cancelled& cancelled) {
  metrics::AddConversionsWaiting(1);
  absl::Cleanup waited = [] { metrics::AddConversionsWaiting(-1); };
  while (!free_.try_acquire_for(absl::ToChronoMilliseconds(kCancellationInterval))) {
    if (cancelled()) return absl::CancelledError("the call was cancelled");
  }
  std::move(waited).Invoke();
  const absl::Cleanup release = [&] { free_.release(); };
  const metrics::Stopwatch watch;
  absl::StatusOr<JobResult> result = RunNow(options_, job, files, cancelled);
  metrics::CountConversion(
      absl::AsciiStrToLower(absl::StripPrefix(Job::Kind_Name(job.kind()), "KIND_")),
      result.status().code(), watch.Seconds());
  return result;
}

absl::StatusOr<FileFacts> WorkerPool::Inspect(const File& file,
                                              const std::optional<ModuleId>& given_id,
                                              const Cancelled& cancelled) {
  ASSIGN_OR_RETURN(const File input, ReadOnly(file));
  Job job;
  job.set_kind(Job::KIND_INSPECT);
  job.add_inputs();
  if (given_id) job.set_given_id(given_id->ToString());
  ASSIGN_OR_RETURN(JobResult result, Run(job, std::array{&input}, cancelled));
  if (result.facts().ByteSizeLong() > kMaxFactsSize) {
    return absl::ResourceExhaustedError(
        "its list of code ranges, members and split units passes the limit of 4 MiB");
  }
  if (!AreWellFormed(result.facts())) return Nonsense();
  for (Member& member : *result.mutable_facts()->mutable_members()) member.clear_facts();
  return std::move(*result.mutable_facts());
}

absl::Status WorkerPool::Derive(const File& file, std::optional<int> member, const File& out,
                                const Cancelled& cancelled) {
  ASSIGN_OR_RETURN(const File input, ReadOnly(file));
  Job job;
  job.set_kind(member ? Job::KIND_WRITE_MEMBER : Job::KIND_REWRITE);
  job.add_inputs();
  job.set_member(member.value_or(0));
  return Run(job, std::array{&input, &out}, cancelled).status();
}

absl::Status WorkerPool::Convert(std::span<const NamedFile> files, const File& out,
                                 const Cancelled& cancelled) {
  Job job;
  job.set_kind(Job::KIND_CONVERT);
  std::vector<const File*> descriptors;
  for (const NamedFile& file : files) {
    Job::Input& input = *job.add_inputs();
    input.set_name(file.name);
    input.set_incomplete(file.incomplete);
    input.mutable_provides()->Assign(file.provides.begin(), file.provides.end());
    descriptors.push_back(&file.file);
  }
  descriptors.push_back(&out);
  return Run(job, descriptors, cancelled).status();
}

absl::Status WorkerPool::MapCode(const File& file, const File& out, const Cancelled& cancelled) {
  Job job;
  job.set_kind(Job::KIND_MAP_CODE);
  job.add_inputs();
  return Run(job, std::array{&file, &out}, cancelled).status();
}

}  // namespace telesym
