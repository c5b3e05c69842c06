// Old kernels, exhaustion and races, brought about by wrapping libc calls at link time.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

#include <utility>

#include "client/agent/testing/support.h"

namespace {

struct Faults {
  int ioctl_count = 0;
  int ioctl_errno = 0;
  // The allocation that takes this to zero fails.
  int allocations_left = -1;
  std::function<void()> before_reading_memory;
} faults;

bool AllocationFails() {
  if (faults.allocations_left <= 0) return false;
  return --faults.allocations_left == 0;
}

void BeforeReadingMemory() {
  if (auto action = std::exchange(faults.before_reading_memory, nullptr)) action();
}

}  // namespace

extern "C" {

int __real_ioctl(int fd, unsigned long request, void* argument);
void* __real_malloc(size_t size);
void* __real_calloc(size_t count, size_t size);
void* __real_realloc(void* old, size_t size);
decltype(pread64) __real_pread64;
decltype(process_vm_readv) __real_process_vm_readv;

int __wrap_ioctl(int fd, unsigned long request, void* argument) {
  ++faults.ioctl_count;
  if (faults.ioctl_errno == 0) return __real_ioctl(fd, request, argument);
  errno = faults.ioctl_errno;
  return -1;
}

void* __wrap_malloc(size_t size) { return AllocationFails() ? nullptr : __real_malloc(size); }

void* __wrap_calloc(size_t count, size_t size) {
  return AllocationFails() ? nullptr : __real_calloc(count, size);
}

void* __wrap_realloc(void* old, size_t size) {
  return AllocationFails() ? nullptr : __real_realloc(old, size);
}

ssize_t __wrap_pread64(int fd, void* out, size_t size, off64_t offset) {
  // Offset 0 is the start of some other file: nothing is mapped at address 0.
  if (offset != 0) BeforeReadingMemory();
  return __real_pread64(fd, out, size, offset);
}

ssize_t __wrap_process_vm_readv(pid_t pid, const iovec* local, unsigned long local_count,
                                const iovec* remote, unsigned long remote_count,
                                unsigned long flags) {
  BeforeReadingMemory();
  return __real_process_vm_readv(pid, local, local_count, remote, remote_count, flags);
}

}  // extern "C"

namespace telesym::agent_testing {
namespace {

class FaultsTest : public AgentTest {
 protected:
  FaultsTest() { faults = {}; }
  ~FaultsTest() override { faults = {}; }
};
TEST_BOTH_INTERFACES(FaultsTest);

int LowestFreeDescriptor() {
  int fd = open("/", O_PATH);
  close(fd);
  return fd;
}

TEST_P(FaultsTest, FallsBackToTheTextAfterOneRefusedQuery) {
  Library library(Fixture("lib_a"));
  for (int number : {ENOTTY, EPERM}) {
    faults.ioctl_errno = number;
    faults.ioctl_count = 0;
    ExpectMarkerOf(Normalize(TELESYM_SELF, {library.marker(), 8}), "lib_a", "aaaaaaaa");
    EXPECT_EQ(faults.ioctl_count, GetParam() == TELESYM_FORCE_MAPS_TEXT ? 0 : 1);
  }
}

TEST_P(FaultsTest, QueriesForEachRegionAndNotEachAddress) {
  Library a(Install("lib_a", "a.so"));
  Library b(Install("lib_b", "b.so"));
  std::vector<uint64_t> addresses;
  for (uint64_t i = 10'000; i > 0; --i) {
    addresses.insert(addresses.end(), {a.marker() + i % 16, b.marker() + i % 16, i});
  }
  Batch batch = Normalize(TELESYM_SELF, addresses);
  EXPECT_EQ(telesym_batch_entry_count(batch.get()), 2);
  // Two mappings and a gap, each of which may need a second query: for a proof, or for its start.
  EXPECT_LE(faults.ioctl_count, 6);
}

TEST_P(FaultsTest, ReportsEachFailedAllocation) {
  Library library(Fixture("lib_a"));
  int free_descriptor = LowestFreeDescriptor();
  int failures = 0;
  for (;; ++failures) {
    faults.allocations_left = failures + 1;
    telesym_error error = ErrorOf(TELESYM_SELF, library.marker());
    if (std::exchange(faults.allocations_left, -1) > 0) break;
    EXPECT_EQ(error, TELESYM_ERROR_OUT_OF_MEMORY) << failures;
  }
  EXPECT_GT(failures, 0);
  EXPECT_EQ(LowestFreeDescriptor(), free_descriptor);
}

TEST_P(FaultsTest, ReportsRunningOutOfDescriptorsAsAnErrorAndNotAReason) {
  Library library(Fixture("lib_no_id"));
  rlimit original;
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &original), 0);
  for (rlim_t spare = 0; spare < 4; ++spare) {
    rlimit tight = {LowestFreeDescriptor() + spare, original.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &tight), 0);
    telesym_error error = ErrorOf(TELESYM_SELF, library.marker());
    int number = errno;
    setrlimit(RLIMIT_NOFILE, &original);
    EXPECT_EQ(error, TELESYM_ERROR_SYSTEM) << spare;
    EXPECT_EQ(number, EMFILE) << spare;
  }
}

TEST_P(FaultsTest, DistrustsMemoryThatWasRemappedDuringTheCall) {
  if (!Unprivileged::Possible()) GTEST_SKIP() << "cannot change user";
  std::string path = Install("lib_a", "lib.so");
  Mapped page(path, getpagesize());
  unlink(path.c_str());
  int other = open(Fixture("lib_b").c_str(), O_RDONLY);
  Unprivileged unprivileged;
  ASSERT_EQ(IdOrReason(Normalize(TELESYM_SELF, {page.start()})), "aaaaaaaa");
  faults.before_reading_memory = [&] {
    EXPECT_EQ(mmap(page.data(), getpagesize(), PROT_READ, MAP_PRIVATE | MAP_FIXED, other, 0),
              page.data());
  };
  EXPECT_EQ(IdOrReason(Normalize(TELESYM_SELF, {page.start()})), "UNREADABLE");
  close(other);
}

}  // namespace
}  // namespace telesym::agent_testing
