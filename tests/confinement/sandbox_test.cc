// Each attempt runs in a child process under the real sandbox, and in another without it. It aims
// only at the test's own files, sockets and processes.

#include "server/worker/sandbox.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <functional>
#include <thread>

#include "absl/base/config.h"
#include "core/base/file.h"
#include "gtest/gtest.h"

namespace telesym {
namespace {

constexpr uint64_t kMemory = 256 << 20;
constexpr int kBrokenTest = 255;

// What an attempt may aim at. Every descriptor is open for reading and writing, so that only the
// sandbox stands in the way.
struct Targets {
  explicit Targets(const std::string& folder) : path(folder + "/input"), new_path(folder + "/new") {
    std::ofstream(path) << "input";
    input = open(path.c_str(), O_RDWR);
    output = File::CreateUnnamed(folder).value();
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, where(), size) != 0 || getsockname(listener, where(), &size) != 0 ||
        listen(listener, 1) != 0) {
      _exit(kBrokenTest);
    }
    client = socket(AF_INET, SOCK_STREAM, 0);
    // A child, since Yama lets a process trace no others. It lives until this process ends.
    std::array<int, 2> ends = {};
    victim = pipe(ends.data()) == 0 ? fork() : -1;
    if (victim < 0) _exit(kBrokenTest);
    if (victim == 0) {
      close(ends[1]);
      _exit(read(ends[0], ends.data(), 1));
    }
  }

  sockaddr* where() { return reinterpret_cast<sockaddr*>(&address); }

  std::string path;
  std::string new_path;
  int input;
  File output{-1};
  sockaddr_in address = {};
  int client;
  pid_t victim;
};

// Returns whether it worked, and leaves the cause in errno if not.
using Attempt = std::function<bool(Targets&)>;

// The attempt's errno or 0, or the negated signal that ended it.
int Try(const Attempt& attempt, bool confined) {
  std::string folder = testing::TempDir() + "/sandbox-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return kBrokenTest;
  const pid_t child = fork();
  if (child == 0) {
    Targets targets(folder);
    const Sandbox sandbox = {.memory_limit = kMemory, .threads = 4, .output = targets.output.fd()};
    if (confined && !Enter(sandbox).ok()) _exit(kBrokenTest);
    errno = 0;
    const bool worked = attempt(targets);
    const int cause = errno == 0 ? kBrokenTest : errno;
    _exit(worked ? 0 : cause);
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (confined) {
    EXPECT_EQ(File::Open(folder + "/input").value().Read(0, 100).value(), "input");
    EXPECT_FALSE(std::filesystem::exists(folder + "/new"));
  }
  std::filesystem::remove_all(folder);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

void ExpectRefused(const char* name, const Attempt& attempt, int cause = EPERM) {
  EXPECT_EQ(Try(attempt, /*confined=*/false), 0) << name;
  EXPECT_EQ(Try(attempt, /*confined=*/true), cause) << name;
}

#define EXPECT_REFUSED(expression, ...)                         \
  ExpectRefused(#expression, [&]([[maybe_unused]] Targets& t) { \
    return (expression);                                        \
  } __VA_OPT__(, ) __VA_ARGS__)

bool Maps(size_t size, int protection, int flags, int fd = -1) {
  return mmap(nullptr, size, protection, flags, fd, 0) != MAP_FAILED;
}

// For what fork() returns.
bool Started(int64_t pid) {
  if (pid == 0) _exit(0);
  return pid > 0;
}

constexpr int kWritable = PROT_READ | PROT_WRITE;
constexpr int kPrivate = MAP_PRIVATE | MAP_ANONYMOUS;

TEST(SandboxTest, ItCanOpenOrChangeNoFile) {
  struct stat info = {};
  EXPECT_REFUSED(open(t.path.c_str(), O_RDONLY) >= 0);
  EXPECT_REFUSED(open(t.new_path.c_str(), O_WRONLY | O_CREAT, 0600) >= 0);
  EXPECT_REFUSED(open("/proc/self/maps", O_RDONLY) >= 0);
  EXPECT_REFUSED(stat(t.path.c_str(), &info) == 0);
  EXPECT_REFUSED(fstatat(t.output.fd(), t.path.c_str(), &info, AT_EMPTY_PATH) == 0);
  EXPECT_REFUSED(unlink(t.path.c_str()) == 0);
  EXPECT_REFUSED(rename(t.path.c_str(), t.new_path.c_str()) == 0);
  EXPECT_REFUSED(link(t.path.c_str(), t.new_path.c_str()) == 0);
  EXPECT_REFUSED(mkdir(t.new_path.c_str(), 0700) == 0);
  EXPECT_REFUSED(truncate(t.path.c_str(), 0) == 0);
  EXPECT_REFUSED(memfd_create("file", 0) >= 0);
}

TEST(SandboxTest, ItCannotWriteToAnInput) {
  EXPECT_REFUSED(pwrite(t.input, "x", 1, 0) == 1);
  EXPECT_REFUSED(ftruncate(t.input, 0) == 0);
  EXPECT_REFUSED(fchmod(t.input, 0) == 0);
  EXPECT_REFUSED(Maps(5, kWritable, MAP_SHARED, t.input));
  EXPECT_REFUSED(dup2(t.input, t.output.fd()) >= 0);
  EXPECT_REFUSED(fcntl(t.input, F_DUPFD, 0) >= 0);
}

TEST(SandboxTest, ItCanUseNoNetwork) {
  std::array<int, 2> pair = {};
  EXPECT_REFUSED(socket(AF_INET, SOCK_STREAM, 0) >= 0);
  EXPECT_REFUSED(socket(AF_UNIX, SOCK_DGRAM, 0) >= 0);
  EXPECT_REFUSED(socketpair(AF_UNIX, SOCK_STREAM, 0, pair.data()) == 0);
  EXPECT_REFUSED(connect(t.client, t.where(), sizeof t.address) == 0);
}

// So nothing is left to write to the output once the worker has ended.
TEST(SandboxTest, ItCanStartNoProcessOrProgram) {
  EXPECT_REFUSED(Started(fork()));
  EXPECT_REFUSED(Started(syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0)));
  EXPECT_REFUSED(execl("/bin/true", "true", nullptr) == 0);
  EXPECT_REFUSED(Maps(4096, PROT_READ | PROT_EXEC, kPrivate));
  EXPECT_REFUSED(mprotect(mmap(nullptr, 4096, kWritable, kPrivate, -1, 0), 4096, PROT_EXEC) == 0);
  EXPECT_EQ(Try([](Targets&) { return syscall(SYS_clone3, nullptr, 0) >= 0; }, true), ENOSYS);
}

TEST(SandboxTest, ItCanSignalOrSlowNoOtherProcess) {
  const rlimit none = {};
  EXPECT_REFUSED(kill(t.victim, SIGKILL) == 0);
  EXPECT_REFUSED(tgkill(t.victim, t.victim, SIGKILL) == 0);
  EXPECT_REFUSED(syscall(SYS_tkill, t.victim, SIGKILL) == 0);
  EXPECT_REFUSED(sigqueue(t.victim, SIGKILL, {}) == 0);
  EXPECT_REFUSED(fcntl(t.output.fd(), F_SETOWN, t.victim) == 0);
  EXPECT_REFUSED(setpriority(PRIO_PROCESS, t.victim, 19) == 0);
  EXPECT_REFUSED(prlimit(t.victim, RLIMIT_CORE, &none, nullptr) == 0);
}

TEST(SandboxTest, ItCanTraceNoOtherProcess) {
  const Attempt trace = [](Targets& t) { return ptrace(PTRACE_SEIZE, t.victim, 0, 0) == 0; };
  if (Try(trace, /*confined=*/false) != 0) GTEST_SKIP() << "this machine forbids all tracing";
  ExpectRefused("ptrace", trace);
  char byte = 0;
  const iovec place = {&byte, 1};
  EXPECT_REFUSED(process_vm_readv(t.victim, &place, 1, &place, 1, 0) == 1);
  EXPECT_REFUSED(process_vm_writev(t.victim, &place, 1, &place, 1, 0) == 1);
}

#ifdef __x86_64__
TEST(SandboxTest, TheCallsOfAnotherAbiAreRefused) {
  const Attempt call = [](Targets&) {
    int result = 20;  // getpid on i386, which as x86-64's writev is allowed for descriptor 1.
    asm volatile("int $0x80" : "+a"(result) : "b"(1), "D"(1) : "memory", "r8", "r9", "r10", "r11");
    errno = -result;
    return result > 0;
  };
  if (Try(call, /*confined=*/false) != 0) GTEST_SKIP() << "this kernel runs no i386 code";
  ExpectRefused("int $0x80", call);
}
#endif

TEST(SandboxTest, ItCannotUndoItsLimits) {
  const rlimit none = {};
  EXPECT_REFUSED(setrlimit(RLIMIT_CORE, &none) == 0);
  EXPECT_REFUSED(prctl(PR_SET_PDEATHSIG, 0) == 0);
  EXPECT_REFUSED(pwrite(t.output.fd(), "x", 1, kMemory) == 1, EFBIG);
  EXPECT_REFUSED(ftruncate(t.output.fd(), kMemory + 1) == 0, EFBIG);
  EXPECT_REFUSED(Maps(4096, kWritable, MAP_SHARED | MAP_ANONYMOUS, t.output.fd()));
  EXPECT_REFUSED(Maps(4096, kWritable, kPrivate | MAP_GROWSDOWN));
}

#if !defined(ABSL_HAVE_ADDRESS_SANITIZER) && !defined(ABSL_HAVE_THREAD_SANITIZER)
TEST(SandboxTest, ItsMemoryIsLimited) {
  EXPECT_REFUSED(Maps(kMemory, kWritable, kPrivate), ENOMEM);
  EXPECT_REFUSED(Maps(16 * kMemory, PROT_READ, kPrivate), ENOMEM);
  // A build with a sanitizer may write to any descriptor.
  EXPECT_REFUSED(write(t.input, "x", 1) == 1);
}
#endif

TEST(SandboxTest, ItCanWorkInThreadsWhichAreConfinedToo) {
  const Attempt work = [](Targets& t) {
    std::atomic<int> refused = 0;
    std::vector<std::thread> threads(4);
    for (std::thread& thread : threads) {
      thread = std::thread([&] {
        // Enough for malloc to make an arena, and to shrink it again.
        const std::vector<std::string> strings(1000, std::string(10'000, 'x'));
        try {
          throw std::runtime_error(strings.back());
        } catch (const std::exception&) {
          if (open(t.path.c_str(), O_RDONLY) < 0 && errno == EPERM) ++refused;
        }
      });
    }
    for (std::thread& thread : threads) thread.join();
    return refused == 4 && std::thread::hardware_concurrency() > 0;
  };
  EXPECT_EQ(Try(work, /*confined=*/true), 0);
}

TEST(SandboxTest, ItCanGrowItsMemoryAndWriteItsOutputInAnyWay) {
  const Attempt work = [](Targets& t) {
    const int out = t.output.fd();
    void* memory = mmap(nullptr, 4 << 20, kWritable, kPrivate, -1, 0);
    // EINVAL is from a kernel that lacks the advice.
    if ((madvise(memory, 4 << 20, MADV_HUGEPAGE) != 0 && errno != EINVAL) ||
        (madvise(memory, 4 << 20, MADV_PAGEOUT) != 0 && errno != EINVAL) ||
        madvise(memory, 4 << 20, MADV_DONTNEED) != 0 ||
        mremap(memory, 4 << 20, 8 << 20, MREMAP_MAYMOVE) == MAP_FAILED || write(out, "a", 1) != 1 ||
        pwrite(out, "b", 1, 1) != 1 || ftruncate(out, 3) != 0) {
      return false;
    }
    auto* mapped = static_cast<char*>(mmap(nullptr, 3, kWritable, MAP_SHARED, out, 0));
    if (mapped == MAP_FAILED) return false;
    mapped[2] = 'c';
    std::string written(3, 0);
    return pread(out, written.data(), 3, 0) == 3 && written == "abc";
  };
  EXPECT_EQ(Try(work, /*confined=*/true), 0);
}

TEST(SandboxTest, ItCanAbort) {
  EXPECT_EQ(Try([](Targets&) -> bool { std::abort(); }, /*confined=*/true), -SIGABRT);
}

TEST(SandboxTest, TheCheckConfinesNobody) {
  const Attempt check = [](Targets& t) {
    return CheckSeccomp().ok() && open(t.path.c_str(), O_RDONLY) >= 0;
  };
  EXPECT_EQ(Try(check, /*confined=*/false), 0);
}

}  // namespace
}  // namespace telesym
