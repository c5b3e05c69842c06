#include "server/worker/worker_main.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <new>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/base/mapped_memory.h"
#include "core/base/status_macros.h"
#include "core/convert/convert.h"
#include "core/identify/scanner.h"
#include "server/worker/job.pb.h"

namespace telesym {
namespace {

constexpr int kFirstInput = 3;
constexpr int kNiceness = 10;

bool Limit(int resource, rlim_t value) {
  rlimit limit = {};
  if (getrlimit(resource, &limit) != 0) return false;
  limit.rlim_cur = limit.rlim_max = std::min(value, limit.rlim_max);
  return setrlimit(resource, &limit) == 0;
}

absl::Status Confine(const Job& job) {
  // RLIMIT_DATA leaves out the mapped inputs. An index is built in memory, so it is no larger.
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || !Limit(RLIMIT_CORE, 0) ||
      !Limit(RLIMIT_DATA, job.memory_limit()) || !Limit(RLIMIT_FSIZE, job.memory_limit())) {
    return absl::UnavailableError(ErrnoError("cannot confine the worker").message());
  }
  // A write past the limit is then an error with a message.
  signal(SIGXFSZ, SIG_IGN);
  // This fails only if the priority is already lower.
  setpriority(PRIO_PROCESS, 0, kNiceness);
  return absl::OkStatus();
}

absl::Status Do(const Job& job, JobResult& result) try {
  RETURN_IF_ERROR(Confine(job));
  int next_fd = kFirstInput;
  std::vector<MappedMemory> mappings;
  std::vector<NamedBytes> files;
  for (const Job::Input& input : job.inputs()) {
    ASSIGN_OR_RETURN(MappedMemory mapping, MappedMemory::OfFile(File(next_fd++)));
    files.push_back({input.name(),
                     mapping.bytes(),
                     {input.provides().begin(), input.provides().end()},
                     input.incomplete()});
    mappings.push_back(std::move(mapping));
  }
  const File out(next_fd);
  if (job.kind() == Job::KIND_CONVERT) return Convert(files, out);
  const Bytes file = files.at(0).bytes;
  if (job.kind() == Job::KIND_WRITE_MEMBER) return WriteMember(file, job.member(), out);
  if (job.kind() == Job::KIND_REWRITE) return Rewrite(file, out);
  if (job.kind() == Job::KIND_MAP_CODE) return identify::WriteCodeMap(file, out);
  std::optional<ModuleId> given_id;
  if (!job.given_id().empty()) {
    ASSIGN_OR_RETURN(given_id, ModuleId::Parse(job.given_id()));
  }
  ASSIGN_OR_RETURN(*result.mutable_facts(), Inspect(file, given_id));
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError(absl::StrFormat(
      "reading it takes more than the limit of %d MiB of memory; raise telesymd's --worker-memory",
      job.memory_limit() >> 20));
}

}  // namespace

int WorkerMain() {
  Job job;
  if (!job.ParseFromFileDescriptor(STDIN_FILENO)) return 1;
  JobResult result;
  const absl::Status status = Do(job, result);
  result.set_code(static_cast<int>(status.code()));
  result.set_message(std::string(status.message()));
  return result.SerializeToFileDescriptor(STDOUT_FILENO) ? 0 : 1;
}

int ConverterVersion() { return kConverterVersion; }

}  // namespace telesym
