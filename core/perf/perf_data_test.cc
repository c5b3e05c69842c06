// Files made by hand, for what `perf record` cannot be made to write at will.

#include "core/perf/perf_data.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/perf/processes.h"
#include "core/profile/pprof_file.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace telesym {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

template <typename... T>
std::string Pack(const T&... values) {
  return (std::string(reinterpret_cast<const char*>(&values), sizeof values) + ...);
}

std::string Padded(const std::string& text) {
  return text + std::string(8 - text.size() % 8, '\0');
}

std::string Record(uint32_t type, uint16_t flags, const std::string& body) {
  return Pack(type, flags, static_cast<uint16_t>(8 + body.size())) + body;
}

std::string Change(uint64_t time, uint32_t type, uint16_t flags, const std::string& body) {
  return Record(type, flags, body + Pack(0UL, time));
}

// Its build ID is the letters of its path.
std::string Mmap(uint64_t time, uint32_t pid, uint64_t start, uint64_t size,
                 const std::string& path) {
  std::string id = Pack(static_cast<uint32_t>(path.size())) + path;
  id.resize(24);
  return Change(time, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_BUILD_ID,
                Pack(pid, pid, start, size, 0UL) + id + Pack(0UL) + Padded(path));
}

std::string Task(uint64_t time, uint32_t type, uint32_t pid, uint32_t parent) {
  return Change(time, type, 0, Pack(pid, parent, pid, parent, time));
}

template <typename... Callers>
std::string Sample(uint64_t time, uint32_t pid, uint64_t address, Callers... callers) {
  return Record(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
                Pack(address, pid, pid, time, uint64_t{2 + sizeof...(callers)},
                     uint64_t{PERF_CONTEXT_USER}, address, static_cast<uint64_t>(callers)...));
}

std::string FileOf(const std::string& records) {
  perf_event_attr attr = {};
  attr.type = PERF_TYPE_SOFTWARE;
  attr.sample_period = 1000;
  attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN;
  attr.sample_id_all = 1;
  attr.build_id = 1;
  const std::string event = Pack(attr, 0UL, 0UL);
  const uint64_t table = 104 + event.size() + records.size();
  const std::string architecture = Pack(8U) + Padded("x86_64");
  return "PERFILE2" +
         Pack(104UL, event.size(), 104UL, event.size(), 104 + event.size(), records.size(), 0UL,
              0UL, 1UL << 6, 0UL, 0UL, 0UL) +
         event + records + Pack(table + 16, architecture.size()) + architecture;
}

// Each sample as "PATH+OFFSET ...", innermost first.
std::vector<std::string> Stacks(const std::string& records) {
  const pprof::Profile profile = ReadPerfData(AsBytes(FileOf(records))).value().profile;
  std::vector<std::string> stacks;
  for (const pprof::Sample& sample : profile.sample()) {
    std::string& text = stacks.emplace_back();
    for (const uint64_t id : sample.location_id()) {
      const pprof::Location& location = profile.location(id - 1);
      const auto mapping =
          std::ranges::find(profile.mapping(), location.mapping_id(), &pprof::Mapping::id);
      if (!text.empty()) text += " ";
      text += mapping == profile.mapping().end()
                  ? "?"
                  : absl::StrFormat(
                        "%s+%x", profile.string_table(mapping->filename()),
                        location.address() - mapping->memory_start() + mapping->file_offset());
    }
  }
  return stacks;
}

TEST(PerfDataTest, RecordsApplyInTheOrderOfTheirTimes) {
  EXPECT_THAT(Stacks(Mmap(1, 7, 0x1000, 0x1000, "/a") + Mmap(3, 7, 0x1000, 0x1000, "/b") +
                     Sample(4, 7, 0x1020) + Sample(2, 7, 0x1010)),
              ElementsAre("/a+10", "/b+20"));
}

TEST(PerfDataTest, AMappingInTheMiddleOfAnotherLeavesBothEnds) {
  EXPECT_THAT(Stacks(Mmap(1, 7, 0x1000, 0x3000, "/a") + Mmap(2, 7, 0x2000, 0x1000, "/b") +
                     Sample(3, 7, 0x1fff, 0x2001, 0x3000, 0x3001)),
              ElementsAre("/a+fff /b+0 /b+fff /a+2000"));
}

TEST(PerfDataTest, AChainEndsAtACallerThatIsNotInCode) {
  EXPECT_THAT(Stacks(Mmap(1, 7, 0x1000, 0x1000, "/a") + Sample(2, 7, 0x9000, 0x1011, 5, 0x1021)),
              ElementsAre("? /a+10"));
}

TEST(PerfDataTest, AForkCopiesMappingsAndAReusedPidKeepsNone) {
  EXPECT_THAT(Stacks(Mmap(1, 7, 0x1000, 0x1000, "/a") + Task(2, PERF_RECORD_FORK, 8, 7) +
                     Mmap(3, 7, 0x1000, 0x1000, "/b") + Mmap(4, 8, 0x5000, 0x1000, "/c") +
                     Task(5, PERF_RECORD_EXIT, 8, 7) + Sample(6, 8, 0x1001) +
                     Task(7, PERF_RECORD_FORK, 8, 7) + Sample(8, 8, 0x5001) +
                     Sample(9'000'000'000, 8, 0x1002)),
              ElementsAre("/a+1", "?", "/b+2"));
}

TEST(PerfDataTest, ProcessesOfAnotherPidNamespaceShareNoMappings) {
  EXPECT_THAT(Stacks(Mmap(1, 0, 0x1000, 0x1000, "/a") + Sample(2, 0, 0x1001)), ElementsAre("?"));
}

TEST(PerfDataTest, LostSamplesAreACommentAndAWarning) {
  const std::string lost = Change(1, PERF_RECORD_LOST, 0, Pack(0UL, 21UL));
  const PerfData data = ReadPerfData(AsBytes(FileOf(lost + lost + Sample(2, 7, 1)))).value();
  EXPECT_THAT(data.warnings, ElementsAre(HasSubstr("lost 42 samples")));
  EXPECT_EQ(data.profile.string_table(data.profile.comment(0)), "lost 42 samples");
}

TEST(PerfDataTest, ForksThatCopyTooManyMappingsAreRefused) {
  std::string records;
  for (uint32_t i = 1; i <= 2500; ++i) records += Mmap(1, 1, uint64_t{i} << 12, 1, "/a");
  for (uint32_t i = 1; i <= 2500; ++i) {
    records += Task(2, PERF_RECORD_FORK, 2, 1) + Mmap(2, 2, 0, 1, "/b");
  }
  EXPECT_THAT(ReadPerfData(AsBytes(FileOf(records))).status().ToString(), HasSubstr("limit"));
}

TEST(PerfDataTest, EveryTruncationAndChangedByteGivesAnErrorOrASoundProfile) {
  const std::string file = FileOf(Mmap(1, 7, 0x1000, 0x1000, "/a") +
                                  Task(2, PERF_RECORD_FORK, 8, 7) + Sample(3, 8, 0x1001, 0x1011));
  for (size_t at = 0; at < file.size(); ++at) {
    const absl::StatusOr<PerfData> cut = ReadPerfData(AsBytes(file.substr(0, at)));
    EXPECT_EQ(cut.ok(), at >= 104 + sizeof(perf_event_attr) + 16) << at;
    if (cut.ok()) {
      EXPECT_THAT(cut->warnings, ElementsAre(HasSubstr("truncated"))) << at;
    }
    for (const char byte : {'\x00', '\x01', '\x7f', '\xff'}) {
      std::string changed = file;
      changed[at] = byte;
      const absl::StatusOr<PerfData> data = ReadPerfData(AsBytes(changed));
      EXPECT_TRUE(!data.ok() || profile::CheckPprof(data->profile).ok()) << at;
    }
  }
}

TEST(ProcessesTest, ProcessesThatHaveExitedAreForgotten) {
  constexpr uint64_t kMillisecond = 1'000'000;
  perf::Processes processes;
  for (uint32_t pid = 2; pid < 10'000; ++pid) {
    processes.Apply(perf::Fork{pid, pid, 1, 1}, pid * kMillisecond);
    processes.Apply(perf::Fork{pid, pid + 10'000, pid, pid}, pid * kMillisecond);
    // The second thread calls exec, and goes on as the first.
    processes.Apply(perf::Exit{pid, pid}, pid * kMillisecond);
    processes.Apply(perf::Comm{pid, pid, "next", /*exec=*/true}, pid * kMillisecond);
    processes.Apply(perf::Exit{pid, pid}, pid * kMillisecond);
  }
  EXPECT_LT(processes.Pids().size(), 1000);
}

}  // namespace
}  // namespace telesym
