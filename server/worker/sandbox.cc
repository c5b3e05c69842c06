#include "server/worker/sandbox.h"

#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <thread>

#include "absl/base/config.h"
#include "core/base/file.h"
#include "core/base/sha256.h"
#include "core/base/status_macros.h"
#include "server/access/priority.h"

namespace telesym {
namespace {

#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
constexpr bool kSanitized = true;
#else
constexpr bool kSanitized = false;
#endif

scmp_arg_cmp Is(unsigned argument, uint64_t value) { return {argument, SCMP_CMP_EQ, value, 0}; }

scmp_arg_cmp Masked(unsigned argument, uint64_t mask, uint64_t value) {
  return {argument, SCMP_CMP_MASKED_EQ, mask, value};
}

// The upper half of the register that carries an `int` may hold anything.
scmp_arg_cmp IntIs(unsigned argument, uint32_t value) {
  return Masked(argument, UINT32_MAX, value);
}

// A list of what is allowed. It keeps the first error until it is loaded.
class Filter {
 public:
  Filter() : context_(seccomp_init(SCMP_ACT_ERRNO(EPERM)), seccomp_release) {
    if (!context_) error_ = ENOMEM;
    // For the calls of another ABI, such as i386's.
    Note(seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(EPERM)));
  }

  void Allow(int call, std::initializer_list<scmp_arg_cmp> conditions = {}) {
    Note(seccomp_rule_add_array(context_.get(), SCMP_ACT_ALLOW, call, conditions.size(),
                                conditions.begin()));
  }
  void AllowEach(std::initializer_list<int> calls) {
    for (const int call : calls) Allow(call);
  }
  void Hide(int call) { Note(seccomp_rule_add(context_.get(), SCMP_ACT_ERRNO(ENOSYS), call, 0)); }

  // It binds the calling thread and those that it starts. Where an outer filter, such as
  // systemd's, forbids seccomp(2), libseccomp uses prctl(2).
  absl::Status Load() {
    if (error_ == 0) Note(seccomp_load(context_.get()));
    if (error_ == 0) return absl::OkStatus();
    const char* cause = error_ == ECANCELED ? "the system refuses the filter" : strerror(error_);
    return absl::UnavailableError(absl::StrCat(
        "cannot confine workers with seccomp: ", cause,
        "; allow it or, if you trust every uploader, start telesymd with --unconfined-workers"));
  }

 private:
  void Note(int result) {
    if (error_ == 0) error_ = -result;
  }

  std::unique_ptr<void, void (*)(void*)> context_;
  int error_ = 0;
};

void AllowMemory(Filter& filter) {
  filter.AllowEach({SCMP_SYS(brk), SCMP_SYS(munmap), SCMP_SYS(mremap)});
  // RLIMIT_DATA counts neither shared memory nor memory that grows down.
  constexpr uint64_t kKind = MAP_TYPE | MAP_ANONYMOUS | MAP_GROWSDOWN | MAP_HUGETLB;
  filter.Allow(SCMP_SYS(mmap),
               {Masked(2, PROT_EXEC, 0), Masked(3, kKind, MAP_PRIVATE | MAP_ANONYMOUS)});
  filter.Allow(SCMP_SYS(mprotect), {Masked(2, PROT_EXEC, 0)});
  // Other advice lets root take pages from the whole machine.
  for (const int advice : {MADV_NORMAL, MADV_RANDOM, MADV_SEQUENTIAL, MADV_WILLNEED, MADV_DONTNEED,
                           MADV_FREE, MADV_COLD, MADV_PAGEOUT, MADV_HUGEPAGE, MADV_NOHUGEPAGE,
                           MADV_DONTDUMP, MADV_POPULATE_READ, MADV_POPULATE_WRITE}) {
    filter.Allow(SCMP_SYS(madvise), {IntIs(2, advice)});
  }
}

void AllowThreads(Filter& filter) {
  // A filter cannot see the flags of clone3, which are in memory. Without it, glibc uses clone,
  // whose flags come first on both x86-64 and AArch64.
  filter.Hide(SCMP_SYS(clone3));
  constexpr uint64_t kThread = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
  constexpr uint64_t kOptional = CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID |
                                 CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID;
  filter.Allow(SCMP_SYS(clone), {Masked(0, ~kOptional, kThread)});
  filter.AllowEach({SCMP_SYS(futex), SCMP_SYS(set_robust_list), SCMP_SYS(rseq),
                    SCMP_SYS(sched_yield), SCMP_SYS(sched_getaffinity), SCMP_SYS(getcpu)});
}

void AllowItself(Filter& filter) {
  filter.AllowEach({SCMP_SYS(exit), SCMP_SYS(exit_group), SCMP_SYS(getpid), SCMP_SYS(gettid),
                    SCMP_SYS(getrandom), SCMP_SYS(clock_gettime), SCMP_SYS(gettimeofday),
                    SCMP_SYS(clock_nanosleep), SCMP_SYS(nanosleep), SCMP_SYS(restart_syscall),
                    SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn),
                    SCMP_SYS(sigaltstack)});
  // For abort().
  filter.Allow(SCMP_SYS(tgkill), {IntIs(0, getpid())});
  // It may read its limits. Root could raise them.
  filter.Allow(SCMP_SYS(prlimit64), {IntIs(0, 0), Is(2, 0)});
}

// glibc's fstat() is left out: it is newfstatat, which would also answer for any path.
void AllowOutput(int output, Filter& filter) {
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
    for (const int call : {SCMP_SYS(write), SCMP_SYS(writev)}) filter.Allow(call, {IntIs(0, fd)});
  }
  filter.Allow(SCMP_SYS(close));
  if (output < 0) return;
  for (const int call : {SCMP_SYS(write), SCMP_SYS(writev), SCMP_SYS(pwrite64), SCMP_SYS(pwritev),
                         SCMP_SYS(pread64), SCMP_SYS(lseek), SCMP_SYS(ftruncate)}) {
    filter.Allow(call, {IntIs(0, output)});
  }
  // FALLOC_FL_KEEP_SIZE would take space beyond RLIMIT_FSIZE.
  filter.Allow(SCMP_SYS(fallocate), {IntIs(0, output), IntIs(1, 0)});
  filter.Allow(SCMP_SYS(mmap), {Masked(2, PROT_EXEC, 0),
                                Masked(3, MAP_TYPE | MAP_ANONYMOUS, MAP_SHARED), IntIs(4, output)});
}

absl::Status LoadFilter(int output) {
  Filter filter;
  AllowMemory(filter);
  AllowThreads(filter);
  AllowItself(filter);
  AllowOutput(output, filter);
  // A sanitizer finds out whether memory is readable by writing it to a pipe.
  if (kSanitized) filter.AllowEach({SCMP_SYS(pipe2), SCMP_SYS(write)});
  return filter.Load();
}

bool Limit(int resource, rlim_t value) {
  rlimit limit = {};
  if (getrlimit(resource, &limit) != 0) return false;
  limit.rlim_cur = limit.rlim_max = std::min(value, limit.rlim_max);
  return setrlimit(resource, &limit) == 0;
}

bool LimitMemory(const Sandbox& sandbox) {
  // A sanitizer has terabytes of shadow memory.
  if (kSanitized) return true;
  // RLIMIT_DATA counts only pages that are writable now, so the address space has a limit too. It
  // has room for the output to be mapped, for the program, and for each thread's malloc arena.
  const uint64_t memory = std::min(sandbox.memory_limit, uint64_t{1} << 60);
  const uint64_t spare = (uint64_t{512} + uint64_t{128} * sandbox.threads) << 20;
  return Limit(RLIMIT_DATA, memory) && Limit(RLIMIT_AS, sandbox.mapped_size + 2 * memory + spare);
}

// Failures do not matter here.
void GiveWayToTheDaemon() {
  GiveWayToLookups();
  const File score(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  score.Write(AsBytes(absl::string_view("1000"))).IgnoreError();
}

}  // namespace

// OpenSSL reads its configuration, and loads the providers named there, when it is first used.
void PrepareForSandbox() { Sha256::Of({}); }

absl::Status Enter(const Sandbox& sandbox) {
  GiveWayToTheDaemon();
  PrepareForSandbox();
  // A write past the limit is then an error with a message.
  signal(SIGXFSZ, SIG_IGN);
  // An index is built in memory, so it is no larger than that.
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || !Limit(RLIMIT_CORE, 0) ||
      !Limit(RLIMIT_FSIZE, sandbox.memory_limit) || !LimitMemory(sandbox)) {
    return absl::UnavailableError(ErrnoError("cannot limit the worker").message());
  }
  return sandbox.seccomp ? LoadFilter(sandbox.output) : absl::OkStatus();
}

absl::Status CheckSeccomp() {
  absl::Status status;
  std::thread([&] { status = LoadFilter(-1); }).join();
  return status;
}

}  // namespace telesym
