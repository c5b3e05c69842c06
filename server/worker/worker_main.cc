#include "server/worker/worker_main.h"

#include <unistd.h>

#include <cstdlib>
#include <exception>
#include <new>
#include <vector>

#include "core/base/mapped_memory.h"
#include "core/base/status_macros.h"
#include "core/convert/convert.h"
#include "core/identify/scanner.h"
#include "server/worker/fork_server.h"
#include "server/worker/job.pb.h"
#include "server/worker/sandbox.h"

namespace telesym {
namespace {

constexpr int kFirstInput = 3;

// Memory may run out in any thread, and leave none for a message.
[[noreturn]] void OnUncaughtException() {
  try {
    if (const std::exception_ptr exception = std::current_exception()) {
      std::rethrow_exception(exception);
    }
  } catch (const std::bad_alloc&) {
    _exit(EXIT_STATUS_OUT_OF_MEMORY);
  } catch (...) {
    std::abort();
  }
  std::abort();
}

absl::Status Do(const Job& job, JobResult& result) {
  Sandbox sandbox = {
      .memory_limit = job.memory_limit(), .threads = job.threads(), .seccomp = !job.unconfined()};
  // Mapping a file reads none of it, and its descriptor is closed at once.
  int next_fd = kFirstInput;
  std::vector<MappedMemory> mappings;
  std::vector<NamedBytes> files;
  for (const Job::Input& input : job.inputs()) {
    ASSIGN_OR_RETURN(MappedMemory mapping, MappedMemory::OfFile(File(next_fd++)));
    sandbox.mapped_size += mapping.bytes().size();
    files.push_back({input.name(),
                     mapping.bytes(),
                     {input.provides().begin(), input.provides().end()},
                     input.incomplete()});
    mappings.push_back(std::move(mapping));
  }
  const File out(job.kind() == Job::KIND_INSPECT ? -1 : next_fd);
  sandbox.output = out.fd();
  RETURN_IF_ERROR(Enter(sandbox));

  if (job.kind() == Job::KIND_CONVERT) {
    return Convert(files, out, {.without_dwarf = job.without_dwarf(), .threads = job.threads()});
  }
  const Bytes file = files.at(0).bytes;
  if (job.kind() == Job::KIND_WRITE_MEMBER) return WriteMember(file, job.member(), out);
  if (job.kind() == Job::KIND_REWRITE) return Rewrite(file, out);
  if (job.kind() == Job::KIND_MAP_CODE) return identify::WriteCodeMap(file, out);
  std::optional<ModuleId> given_id;
  if (!job.given_id().empty()) {
    ASSIGN_OR_RETURN(given_id, ModuleId::Parse(job.given_id()));
  }
  ASSIGN_OR_RETURN(const FileFacts facts, Inspect(file, given_id));
  result.set_facts(facts.SerializeAsString());
  return absl::OkStatus();
}

}  // namespace

int WorkerMain() {
  // A hash table of Abseil's is left corrupt if growing it throws, and other threads may use it.
  // So even an allocation that could be done without, such as a sort's buffer, ends the worker.
  std::set_new_handler([] { _exit(EXIT_STATUS_OUT_OF_MEMORY); });
  std::set_terminate(OnUncaughtException);
  Job job;
  if (!job.ParseFromFileDescriptor(STDIN_FILENO)) return 1;
  close(STDIN_FILENO);
  JobResult result;
  const absl::Status status = Do(job, result);
  result.set_code(static_cast<int>(status.code()));
  result.set_message(std::string(status.message()));
  // What runs at exit, such as LeakSanitizer, may need more than the sandbox allows.
  _exit(result.SerializeToFileDescriptor(STDOUT_FILENO) ? 0 : 1);
}

int ForkedWorkerMain() {
  PrepareForSandbox();
  ServeForks();
  return WorkerMain();
}

int ConverterVersion() { return kConverterVersion; }

}  // namespace telesym
