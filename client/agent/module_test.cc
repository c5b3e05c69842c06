// The ID is that of what is mapped, whatever has become of the path.

#include <elf.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "client/agent/testing/support.h"

namespace telesym::agent_testing {
namespace {

// Without privilege map_files is closed, so the other routes have to work.
class ModuleTest : public AgentTest {
 protected:
  void SetUp() override {
    if (!Unprivileged::Possible()) GTEST_SKIP() << "cannot change user";
  }

  Batch NormalizeUnprivileged(pid_t pid, uint64_t address) const {
    Unprivileged unprivileged;
    return Normalize(pid, {address});
  }
};
TEST_BOTH_INTERFACES(ModuleTest);

bool EnterMountNamespace() {
  return unshare(CLONE_NEWNS) == 0 && mount("", "/", "", MS_REC | MS_PRIVATE, nullptr) == 0;
}

TEST_P(ModuleTest, IdentifiesADeletedThenReplacedProgram) {
  for (const auto& [fixture, id] : {std::pair<std::string, std::string>{"pie", kPieId},
                                    {"no_id", HeadTailLengthId(Fixture("no_id"))}}) {
    std::string path = Install(fixture, "program");
    Child child({path}, BecomeNobody);
    unlink(path.c_str());
    ExpectMarkerOf(NormalizeUnprivileged(child.pid(), child.marker()), fixture, id);
    Install("non_pie", "program");
    Batch batch = Normalize(child.pid(), {child.marker()});
    ExpectMarkerOf(batch, fixture, id);
    EXPECT_EQ(telesym_batch_path(batch.get(), 0), path);
  }
}

TEST_P(ModuleTest, IdentifiesEachLayoutOnDiskAndThenFromMemory) {
  std::string longest;
  while (longest.size() < 240) longest += "c5";
  for (const auto& [fixture, id] : {std::pair<std::string, std::string>{"lib_a", "aaaaaaaa"},
                                    {"lib_gold", "601d601d"},
                                    {"lib_lld", "11d11d11"},
                                    {"lib_huge_pages", "20202020"},
                                    {"lib_patched", "aaaaaaaa"},
                                    {"lib_odd_id", "010203"},
                                    {"lib_longest_id", longest}}) {
    Child child({Install("pie", "host"), Install(fixture, "lib.so")}, BecomeNobody);
    ExpectMarkerOf(NormalizeUnprivileged(child.pid(), child.marker()), fixture, id);
    Install("lib_b", "lib.so");
    Install("lib_b", "lib.so (deleted)");
    Batch batch = NormalizeUnprivileged(child.pid(), child.marker());
    ExpectMarkerOf(batch, fixture, id);
    EXPECT_EQ(telesym_batch_path(batch.get(), 0), folder_ + "/lib.so");
  }
}

TEST_P(ModuleTest, SkippingSegmentsChangesNoIdOffsetOrPath) {
  for (const char* fixture : {"lib_a", "lib_odd_id", "lib_longest_id", "no_id"}) {
    const std::string path = Install(fixture, "file (deleted)");
    const Child child(fixture[0] == 'l' ? std::vector{Fixture("pie"), path} : std::vector{path});
    const uint64_t address = child.marker();
    telesym_batch* made = nullptr;
    ASSERT_EQ(telesym_normalize(child.pid(), &address, 1, TELESYM_ROLE_EXACT,
                                GetParam() | TELESYM_SKIP_SEGMENTS, &made),
              TELESYM_OK);
    const Batch quick(made, telesym_batch_free);
    EXPECT_EQ(IdOrReason(quick), IdOrReason(Normalize(child.pid(), {address})));
    EXPECT_EQ(telesym_batch_file_offset(quick.get(), 0), MarkerOffset(path));
    EXPECT_EQ(telesym_batch_path(quick.get(), 0), path);
  }
}

TEST_P(ModuleTest, TellsApartTwoVersionsLoadedFromOnePath) {
  Library old_version(Install("lib_a", "lib.so"));
  Install("lib_b", "lib.so");
  Library new_version(folder_ + "/./lib.so");
  unlink((folder_ + "/lib.so").c_str());
  Unprivileged unprivileged;
  Batch batch = Normalize(TELESYM_SELF, {old_version.marker(), new_version.marker()});
  EXPECT_EQ(IdOrReason(batch, 0), "aaaaaaaa");
  EXPECT_EQ(IdOrReason(batch, 1), "bbbbbbbb");
}

TEST_P(ModuleTest, DoesNotHashTheReplacementOfALibraryWithNoBuildId) {
  Library library(Install("lib_no_id", "lib.so"));
  Install("lib_tiny_no_id", "lib.so");
  EXPECT_EQ(IdOrReason(NormalizeUnprivileged(TELESYM_SELF, library.marker())), "NO_ID");
}

TEST_P(ModuleTest, CallsADeletedFileWithNoMappedHeaderUnreadable) {
  std::string path = Install("lib_a", "lib.so");
  Mapped middle(path, getpagesize(), getpagesize());
  unlink(path.c_str());
  EXPECT_EQ(IdOrReason(NormalizeUnprivileged(TELESYM_SELF, middle.start())), "UNREADABLE");
}

TEST_P(ModuleTest, DoesNotWaitOnAFifoAtThePath) {
  Library library(Install("lib_a", "lib.so"));
  unlink((folder_ + "/lib.so").c_str());
  ASSERT_EQ(mkfifo((folder_ + "/lib.so (deleted)").c_str(), 0666), 0);
  EXPECT_EQ(IdOrReason(NormalizeUnprivileged(TELESYM_SELF, library.marker())), "aaaaaaaa");
}

TEST_P(ModuleTest, LooksInTheProcesssMountNamespace) {
  std::string decoy = Install("lib_b", "lib.so");
  std::string real = Install("lib_no_id", "real.so");
  Child child({Install("pie", "host"), decoy}, [&] {
    return EnterMountNamespace() && mount(real.c_str(), decoy.c_str(), "", MS_BIND, nullptr) == 0 &&
           BecomeNobody();
  });
  if (child.refused()) GTEST_SKIP() << "cannot make a mount namespace";
  Batch batch = NormalizeUnprivileged(child.pid(), child.marker());
  ExpectMarkerOf(batch, "lib_no_id", HeadTailLengthId(real));
  EXPECT_EQ(telesym_batch_path(batch.get(), 0), decoy);
  ExpectMarkerOf(Normalize(child.pid(), {child.marker()}), "lib_no_id", HeadTailLengthId(real));
}

// With layers on two file systems, stat gives a device that the maps do not.
TEST_P(ModuleTest, OpensAFileOnOverlayfs) {
  std::string lower = folder_ + "/lower";
  std::string upper = folder_ + "/upper";
  std::string merged = folder_ + "/merged";
  for (const std::string& path : {lower, upper, merged}) ASSERT_EQ(mkdir(path.c_str(), 0755), 0);
  std::string real = Install("lib_no_id", "lower/lib.so");
  Install("lib_b", "merged/lib.so");
  std::string options = "xino=off,lowerdir=" + upper + ":" + lower;
  Child child({Install("pie", "host"), merged + "/lib.so"}, [&] {
    return EnterMountNamespace() && mount("tmpfs", upper.c_str(), "tmpfs", 0, nullptr) == 0 &&
           mount("overlay", merged.c_str(), "overlay", 0, options.c_str()) == 0 && BecomeNobody();
  });
  if (child.refused()) GTEST_SKIP() << "cannot mount overlayfs";
  ExpectMarkerOf(NormalizeUnprivileged(child.pid(), child.marker()), "lib_no_id",
                 HeadTailLengthId(real));
}

using HeadersTest = AgentTest;
TEST_BOTH_INTERFACES(HeadersTest);

TEST_P(HeadersTest, ReadsTheOtherByteOrder) {
  Mapped file(Fixture("lib_big_endian"), getpagesize());
  ExpectMarkerOf(Normalize(TELESYM_SELF, {file.start() + MarkerOffset(Fixture("lib_big_endian"))}),
                 "lib_big_endian", "b16e0d1a");
}

TEST_P(HeadersTest, FindsANoteThatOnlyASectionCovers) {
  std::string bytes = ReadFile(Fixture("lib_a"));
  const auto* header = reinterpret_cast<Elf64_Ehdr*>(bytes.data());
  auto* segments = reinterpret_cast<Elf64_Phdr*>(&bytes[header->e_phoff]);
  for (int i = 0; i < header->e_phnum; ++i) {
    if (segments[i].p_type == PT_NOTE) segments[i].p_type = PT_NULL;
  }
  WriteFile(folder_ + "/lib.so", bytes);
  Library library(folder_ + "/lib.so");
  ExpectMarkerOf(Normalize(TELESYM_SELF, {library.marker()}), "lib_a", "aaaaaaaa");
}

TEST_P(HeadersTest, GivesATrueIdOrAReasonForEveryTruncationAndDamagedByte) {
  const std::string whole = ReadFile(Fixture("lib_lld"));
  const size_t id_at = whole.find("\x11\xd1\x1d\x11");
  ASSERT_NE(id_at, std::string::npos);
  const std::string path = folder_ + "/damaged";
  std::set<std::string> outcomes;
  auto check = [&](const std::string& bytes) {
    WriteFile(path, bytes);
    Mapped file(path, getpagesize());
    std::string id = IdOrReason(Normalize(TELESYM_SELF, {file.start()}));
    outcomes.insert(id == HeadTailLengthId(path) ? "hash" : id);
  };
  for (size_t size = 0; size <= id_at + 4; ++size) check(whole.substr(0, size));
  for (size_t at = 0; at < id_at; ++at) {
    std::string bytes = whole;
    bytes[at] = '\xff';
    check(bytes);
  }
  EXPECT_EQ(outcomes, (std::set<std::string>{"11d11d11", "NOT_ELF", "UNREADABLE", "hash"}));
}

}  // namespace
}  // namespace telesym::agent_testing
