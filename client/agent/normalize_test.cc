// Addresses to modules, offsets and reasons, in processes whose files are left alone.

#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "client/agent/testing/support.h"

namespace telesym::agent_testing {
namespace {

using NormalizeTest = AgentTest;
TEST_BOTH_INTERFACES(NormalizeTest);

const size_t kPage = getpagesize();

TEST_P(NormalizeTest, FindsTheProgramOfAnotherProcess) {
  for (auto [fixture, id] : {std::pair{"pie", kPieId}, {"non_pie", "e0e1e2e3"}}) {
    Child child({Fixture(fixture)});
    Batch batch = Normalize(child.pid(), {child.marker()});
    ASSERT_NO_FATAL_FAILURE(ExpectMarkerOf(batch, fixture, id));
    EXPECT_EQ(telesym_module_path(telesym_batch_module(batch.get(), 0)), Fixture(fixture));
  }
}

TEST_P(NormalizeTest, GivesThePatchedLayoutUnderTheSameId) {
  ASSERT_NE(MarkerOffset(Fixture("patched")), MarkerOffset(Fixture("non_pie")));
  Child child({Fixture("patched")});
  ExpectMarkerOf(Normalize(child.pid(), {child.marker()}), "patched", "e0e1e2e3");
}

TEST_P(NormalizeTest, FindsA32BitProgram) {
  Child child({Fixture("i386")});
  if (child.refused()) GTEST_SKIP() << "this machine does not run i386 programs";
  ExpectMarkerOf(Normalize(child.pid(), {child.marker()}), "i386", "32323232");
}

TEST_P(NormalizeTest, HashesAFileWithNoUsableBuildId) {
  ASSERT_LT(ReadFile(Fixture("lib_tiny_no_id")).size(), 4096);
  for (const char* fixture : {"lib_no_id", "lib_tiny_no_id", "lib_zero_id", "lib_too_long_id"}) {
    Library library(Fixture(fixture));
    ExpectMarkerOf(Normalize(TELESYM_SELF, {library.marker()}), fixture,
                   HeadTailLengthId(Fixture(fixture)));
  }
}

std::string LoadedBuildId(const dl_phdr_info& object) {
  for (int i = 0; i < object.dlpi_phnum; ++i) {
    const auto& header = object.dlpi_phdr[i];
    if (header.p_type != PT_NOTE) continue;
    std::string_view notes(reinterpret_cast<char*>(object.dlpi_addr + header.p_vaddr),
                           header.p_filesz);
    size_t type = notes.find(std::string_view("\3\0\0\0GNU\0", 8));
    if (type == std::string_view::npos) continue;
    return Hex(&notes[type + 8], static_cast<uint8_t>(notes[type - 4]));
  }
  return "";
}

TEST_P(NormalizeTest, AgreesWithTheLoaderOnEveryObjectAndTheVdso) {
  std::vector<dl_phdr_info> objects;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* out) {
        static_cast<std::vector<dl_phdr_info>*>(out)->push_back(*object);
        return 0;
      },
      &objects);
  ASSERT_GT(objects.size(), 2);
  for (const dl_phdr_info& object : objects) {
    SCOPED_TRACE(object.dlpi_name);
    std::string id = LoadedBuildId(object);
    for (int i = 0; i < object.dlpi_phnum && !id.empty(); ++i) {
      const auto& header = object.dlpi_phdr[i];
      if (header.p_type != PT_LOAD || header.p_filesz == 0) continue;
      uint64_t last = header.p_filesz - 1;
      Batch batch = Normalize(getpid(), {object.dlpi_addr + header.p_vaddr + last});
      EXPECT_EQ(IdOrReason(batch), id);
      EXPECT_EQ(telesym_batch_file_offset(batch.get(), 0), header.p_offset + last);
    }
  }
  if (uint64_t vdso = getauxval(AT_SYSINFO_EHDR); vdso != 0) {
    EXPECT_STREQ(telesym_batch_path(Normalize(TELESYM_SELF, {vdso}).get(), 0), "[vdso]");
  }
}

TEST_P(NormalizeTest, SeesAnotherLibraryAtTheSameAddress) {
  auto first = std::make_unique<Library>(Install("lib_a", "lib.so"));
  uint64_t address = first->marker();
  EXPECT_EQ(IdOrReason(Normalize(TELESYM_SELF, {address})), "aaaaaaaa");
  first.reset();
  EXPECT_EQ(IdOrReason(Normalize(TELESYM_SELF, {address})), "UNMAPPED");
  Library second(Install("lib_b", "lib.so"));
  if (second.marker() != address) GTEST_SKIP() << "the loader chose another address";
  EXPECT_EQ(IdOrReason(Normalize(TELESYM_SELF, {address})), "bbbbbbbb");
}

TEST_P(NormalizeTest, CallsAddressesOutsideAllMappingsUnmapped) {
  Mapped pages(3 * kPage, MAP_PRIVATE);
  munmap(pages.data() + kPage, kPage);
  uint64_t hole = pages.start() + kPage;
  const uint64_t kVsyscall = 0xffffffffff600000;
  Batch batch = Normalize(
      TELESYM_SELF, {hole + kPage - 1, hole, 0, UINT64_MAX, kVsyscall, hole - 1, hole + kPage});
  for (size_t i = 0; i < 5; ++i) EXPECT_EQ(IdOrReason(batch, i), "UNMAPPED") << i;
  for (size_t i = 5; i < 7; ++i) EXPECT_EQ(IdOrReason(batch, i), "ANONYMOUS") << i;
  EXPECT_EQ(IdOrReason(batch, 7), "UNMAPPED") << "past the end of the batch";
}

TEST_P(NormalizeTest, CallsMemoryWithNoFileAnonymous) {
  auto heap = std::make_unique<int>();
  Mapped shared(kPage, MAP_SHARED);
  Mapped zeros("/dev/zero", kPage);
  Batch batch =
      Normalize(TELESYM_SELF, {Address(heap.get()), Address(&heap), shared.start(), zeros.start()});
  for (size_t i = 0; i < 4; ++i) {
    EXPECT_EQ(IdOrReason(batch, i), "ANONYMOUS") << i;
    EXPECT_EQ(telesym_batch_file_offset(batch.get(), i), 0);
    EXPECT_STREQ(telesym_batch_path(batch.get(), i), "");
  }
}

TEST_P(NormalizeTest, GivesThePathAndOffsetOfAFileThatIsNotElf) {
  std::string path = folder_ + "/data";
  WriteFile(path, std::string(3 * kPage, 'x'));
  Mapped data(path, kPage, 2 * kPage);
  Batch batch = Normalize(TELESYM_SELF, {data.start() + 5});
  EXPECT_EQ(IdOrReason(batch), "NOT_ELF");
  EXPECT_EQ(telesym_batch_path(batch.get(), 0), path);
  EXPECT_EQ(telesym_batch_file_offset(batch.get(), 0), 2 * kPage + 5);
}

TEST_P(NormalizeTest, PutsAReturnAddressInTheMappingBeforeIt) {
  Mapped code(Fixture("lib_a"), 3 * kPage);
  munmap(code.data(), kPage);
  munmap(code.data() + 2 * kPage, kPage);
  uint64_t start = code.start() + kPage;
  uint64_t end = start + kPage;
  Batch batch = Normalize(TELESYM_SELF, {end, end, start, 0}, TELESYM_ROLE_STACK);
  EXPECT_EQ(IdOrReason(batch, 0), "UNMAPPED");
  EXPECT_EQ(IdOrReason(batch, 1), "aaaaaaaa");
  EXPECT_EQ(telesym_batch_file_offset(batch.get(), 1), 2 * kPage);
  EXPECT_EQ(IdOrReason(batch, 2), "UNMAPPED");
  EXPECT_EQ(IdOrReason(batch, 3), "UNMAPPED");
}

TEST_P(NormalizeTest, KeepsOddPathsExact) {
  for (const char* name : {" two  spaces ", "new\nline", "not\\012new\nline", "kept (deleted)"}) {
    std::string path = Install("lib_no_id", name);
    Library library(path);
    Batch batch = Normalize(TELESYM_SELF, {library.marker()});
    EXPECT_EQ(IdOrReason(batch), HeadTailLengthId(path));
    EXPECT_EQ(telesym_batch_path(batch.get(), 0), path);
  }
}

TEST_P(NormalizeTest, TakesAPathLongerThanPathMax) {
  const std::string name(250, 'd');
  std::string path = folder_;
  std::vector<int> folders = {open(folder_.c_str(), O_PATH)};
  while (path.size() < 20'000) {
    ASSERT_EQ(mkdirat(folders.back(), name.c_str(), 0755), 0);
    folders.push_back(openat(folders.back(), name.c_str(), O_PATH));
    path += "/" + name;
  }
  std::string short_path = "/proc/self/fd/" + std::to_string(folders.back()) + "/lib.so";
  WriteFile(short_path, ReadFile(Fixture("lib_a")));
  Library library(short_path);
  Batch batch = Normalize(TELESYM_SELF, {library.marker()});
  ExpectMarkerOf(batch, "lib_a", "aaaaaaaa");
  EXPECT_EQ(telesym_batch_path(batch.get(), 0), path + "/lib.so");
  unlink(short_path.c_str());
  for (; !folders.empty(); folders.pop_back()) {
    unlinkat(folders.back(), name.c_str(), AT_REMOVEDIR);
    close(folders.back());
  }
}

TEST_P(NormalizeTest, WorksAfterTheMainThreadHasExited) {
  Library library(Fixture("lib_a"));
  pid_t pid = fork();
  if (pid == 0) {
    std::thread([this, marker = library.marker()] {
      while (ReadFile("/proc/self/status").find("zombie") == std::string::npos) sched_yield();
      _exit(IdOrReason(Normalize(TELESYM_SELF, {marker})) == "aaaaaaaa" ? 0 : 1);
    }).detach();
    syscall(SYS_exit, 2);
  }
  int status = -1;
  waitpid(pid, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_P(NormalizeTest, ReportsAProcessThatIsGone) {
  Child child({Fixture("pie")});
  child.Exit();
  EXPECT_EQ(ErrorOf(child.pid(), child.marker()), TELESYM_ERROR_NO_PROCESS);
  EXPECT_EQ(ErrorOf(INT32_MAX, 0), TELESYM_ERROR_NO_PROCESS);
}

TEST_P(NormalizeTest, ReportsAnotherUsersProcess) {
  if (geteuid() != 0 || !Unprivileged::Possible()) GTEST_SKIP() << "needs two users";
  Child child({Fixture("pie")});
  Unprivileged unprivileged;
  EXPECT_EQ(ErrorOf(child.pid(), child.marker()), TELESYM_ERROR_PERMISSION_DENIED);
}

TEST(ArgumentTest, RefusesInvalidArguments) {
  uint64_t address = 0;
  telesym_batch* batch;
  auto unknown_role = static_cast<telesym_address_role>(3);
  for (telesym_error error : {
           telesym_normalize(-1, &address, 1, TELESYM_ROLE_EXACT, 0, &batch),
           telesym_normalize(0, nullptr, 1, TELESYM_ROLE_EXACT, 0, &batch),
           telesym_normalize(0, &address, 1, unknown_role, 0, &batch),
           telesym_normalize(0, &address, 1, TELESYM_ROLE_EXACT, 4, &batch),
           telesym_normalize(0, &address, 1, TELESYM_ROLE_EXACT, 0, nullptr),
       }) {
    EXPECT_EQ(error, TELESYM_ERROR_INVALID_ARGUMENT);
  }
}

}  // namespace
}  // namespace telesym::agent_testing
