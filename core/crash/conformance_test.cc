// Public reports from real devices, against a plain regular expression and `protoc --decode_raw`.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <re2/re2.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/crash/parse.h"
#include "core/crash/testing/whole_report.h"

namespace telesym::crash {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using Role = Thread::Role;

class ConformanceTest : public ::testing::Test {
 protected:
  void SetUp() override {
    const char* directory = std::getenv("TELESYM_CONFORMANCE_DIR");
    if (directory == nullptr || *directory == 0) GTEST_SKIP() << "TELESYM_CONFORMANCE_DIR is unset";
  }

  // The output of `command`, run in the folder of public data.
  static std::string Output(const std::string& command) {
    // NOLINTNEXTLINE(bugprone-command-processor): the commands are this file's own.
    FILE* pipe = popen(("cd \"$TELESYM_CONFORMANCE_DIR\" && " + command).c_str(), "r");
    std::string output;
    for (int c = 0; (c = fgetc(pipe)) != EOF;) output += static_cast<char>(c);
    EXPECT_EQ(pclose(pipe), 0) << command;
    return output;
  }

  // Checks that the file's frames are the lines that look like frames, field for field.
  static Report ParseText(const std::string& name);
};

// The frame as debuggerd, ART or a sanitizer prints it, less its run-time address and padding.
std::string Spell(const Frame& frame) {
  if (const auto* java = std::get_if<JavaFrame>(&frame.code)) {
    return absl::StrCat(java->class_name, " ", java->method, " ", java->file, " ",
                        java->line ? absl::StrCat(*java->line) : "");
  }
  const auto& native = std::get<NativeFrame>(frame.code);
  return absl::StrCat(
      *native.number, " ", absl::Hex(native.pc), " ", native.path, " ", native.member, " ",
      native.deleted ? "deleted" : "", " ",
      native.offset ? absl::StrCat(absl::Hex(*native.offset)) : "", " ", native.symbol, " ",
      native.symbol_offset ? absl::StrCat(*native.symbol_offset) : "", " ", native.build_id);
}

std::string SpellByRegex(const std::string& line) {
  static const RE2 kNative(
      R"( *(?:native: )?#0?(\d+) pc 0*(\w+)  (?:\[anon:\S+ extracted in memory from )?)"
      R"((\[\S+|[^ !\]]+)(?:!([^ \]]+))?\]?(?: \((deleted)\))?(?: \(offset 0x(\w+)\))?)"
      R"((?: \((.*)\+(\d+)\))?(?: \(\?\?\?\))?(?: \(BuildId: (\w+)\))?)");
  static const RE2 kSanitizer(R"( *#(\d+) 0x\w+  \((\S+)\+0x(\w+)\))");
  static const RE2 kJava(R"(  at (\S+)\.(\S+)\(([^:]*):?(\d*)\))");
  std::string a, b, c, d, e, f, g, h, i;
  if (RE2::FullMatch(line, kNative, &a, &b, &c, &d, &e, &f, &g, &h, &i)) {
    return absl::StrCat(a, " ", b, " ", c, " ", d, " ", e, " ", f, " ", g, " ", h, " ", i);
  }
  if (RE2::FullMatch(line, kSanitizer, &a, &b, &c))
    return absl::StrCat(a, " ", c, " ", b, "      ");
  if (RE2::FullMatch(line, kJava, &a, &b, &c, &d)) return absl::StrCat(a, " ", b, " ", c, " ", d);
  return "the test cannot read " + line;
}

Report ConformanceTest::ParseText(const std::string& name) {
  const std::string text = Output("cat " + name);
  const RE2 frame_like(R"(#\d+ (pc|0x)|^\s*at )");
  std::map<uint64_t, std::string> expected;
  uint64_t number = 0;
  const std::vector<std::string> lines = absl::StrSplit(text, '\n');
  for (const std::string& line : lines) {
    ++number;
    if (RE2::PartialMatch(line, frame_like)) expected[number] = SpellByRegex(line);
  }
  Report report = ParseReport(AsBytes(text)).value();
  EXPECT_THAT(report.warnings, IsEmpty());
  for (const Crash& crash : report.crashes) {
    for (const Thread& thread : crash.threads) {
      for (const Frame& frame : thread.frames) {
        EXPECT_EQ(Spell(frame), expected[frame.position->line]);
        expected.erase(frame.position->line);
      }
    }
  }
  EXPECT_THAT(expected, IsEmpty());
  return report;
}

auto Stack(Role role, size_t frames) {
  return AllOf(Field(&Thread::role, role), Field(&Thread::frames, SizeIs(frames)));
}

TEST_F(ConformanceTest, ThreadDumps) {
  for (const std::string name :
       {"thread_dump", "thread_dump_native_only", "thread_dump_no_stacktrace"}) {
    SCOPED_TRACE(name);
    const std::string path = "sentry-java/" + name + ".txt";
    const Report report = ParseText(path);
    ASSERT_THAT(report.crashes, SizeIs(1));
    const Crash& crash = report.crashes[0];
    EXPECT_EQ(crash.kind, Crash::Kind::kThreadDump);
    EXPECT_EQ(crash.architecture, Architecture::kArm64);
    EXPECT_EQ(crash.process, "io.sentry.samples.android");
    std::string threads;
    for (const Thread& thread : crash.threads) {
      absl::StrAppend(&threads, thread.name, " ", thread.tid.value_or(0), " ", thread.frames.size(),
                      "\n");
      EXPECT_FALSE(thread.crashed);
    }
    EXPECT_EQ(threads, Output(R"(awk -F'"' '
        /^"/ { name[++n] = $2 }
        /^[" ].*sysTid=/ { split($0, part, "sysTid="); tid[n] = part[2] + 0 }
        /#[0-9]+ pc |^  at / { ++frames[n] }
        END { for (i = 1; i <= n; ++i) print name[i], tid[i] + 0, frames[i] + 0 }' )" +
                              path));
  }
}

TEST_F(ConformanceTest, HwasanReportInAnAbortMessage) {
  const Report report = ParseText("ndk-stack/hwasan.txt");
  ASSERT_THAT(report.crashes, SizeIs(1));
  EXPECT_THAT(
      report.crashes[0].threads,
      ElementsAre(Stack(Role::kThread, 1), Stack(Role::kOther, 2), Stack(Role::kAllocation, 1)));
  EXPECT_EQ(report.crashes[0].threads[0].tid, 21586);
  EXPECT_EQ(report.crashes[0].android_version, std::nullopt);
}

TEST_F(ConformanceTest, TwoCrashesInOneLog) {
  const Report report = ParseText("ndk-stack/multiple.txt");
  ASSERT_THAT(report.crashes, SizeIs(2));
  EXPECT_EQ(report.crashes[0].architecture, Architecture::kArm64);
  EXPECT_EQ(report.crashes[0].abort_message,
            "FORTIFY: strlcat: prevented 5-byte write into 4-byte buffer");
  EXPECT_EQ(report.crashes[1].architecture, Architecture::kArm);
  EXPECT_EQ(report.crashes[1].signal->fault_address, 4);
  EXPECT_EQ(report.crashes[1].cause, "null pointer dereference");
}

TEST_F(ConformanceTest, ProtobufTombstone) {
  // Each thread's frames, as fields by number.
  std::map<uint64_t, std::vector<std::map<int, std::string>>> expected;
  const std::vector<std::string> lines =
      absl::StrSplit(Output("gzip -dc sentry-java/tombstone.pb.gz | protoc --decode_raw"), '\n');
  const RE2 frame_field(R"re(      (\d): "?(.*?)"?)re");
  uint64_t tid = 0;
  bool in_frame = false;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (lines[i] == "16 {") tid = std::stoull(lines[i + 1].substr(5));
    if (lines[i] == "    4 {") expected[tid].emplace_back();
    in_frame = lines[i] == "    4 {" || (in_frame && lines[i] != "    }");
    int field = 0;
    if (std::string value; in_frame && RE2::FullMatch(lines[i], frame_field, &field, &value)) {
      ASSERT_TRUE(absl::CUnescape(value, &expected[tid].back()[field]));
    }
  }

  const Report report = ParseReport(AsBytes(Output("gzip -dc sentry-java/*.pb.gz"))).value();
  EXPECT_THAT(report.warnings, IsEmpty());
  const Crash& crash = report.crashes.at(0);
  EXPECT_EQ(crash.android_version, 16);
  EXPECT_EQ(crash.architecture, Architecture::kArm64);
  EXPECT_EQ(crash.signal->code_name, "SEGV_MAPERR");
  EXPECT_EQ(crash.signal->fault_address, 0);
  ASSERT_THAT(crash.threads, SizeIs(62));
  EXPECT_TRUE(crash.threads[0].crashed);
  EXPECT_EQ(crash.threads[0].tid, 21891);
  // debuggerd dumps 256 bytes, from two rows of 16 before the pc's own.
  const auto in_row = static_cast<int64_t>(std::stoull(expected[21891][0][2]) % 16);
  EXPECT_THAT(crash.threads[0].code, ElementsAre(AllOf(Field(&CodeDump::distance, -32 - in_row),
                                                       Field(&CodeDump::bytes, SizeIs(256)))));
  const auto text = [](uint64_t number) { return number == 0 ? "" : absl::StrCat(number); };
  size_t total = 0;
  for (const Thread& thread : crash.threads) {
    ASSERT_EQ(thread.frames.size(), expected[*thread.tid].size());
    for (size_t i = 0; i < thread.frames.size(); ++i, ++total) {
      const auto& frame = std::get<NativeFrame>(thread.frames[i].code);
      auto& fields = expected[*thread.tid][i];
      EXPECT_EQ(text(frame.pc), fields[1]);
      EXPECT_EQ(frame.symbol, fields[4]);
      EXPECT_EQ(text(frame.symbol_offset.value_or(0)), fields[5]);
      EXPECT_EQ(frame.path + (frame.deleted ? " (deleted)" : ""), fields[6]);
      EXPECT_EQ(text(frame.offset.value_or(0)), fields[7]);
      EXPECT_EQ(frame.build_id, fields[8]);
    }
  }
  EXPECT_EQ(total, 1002);
}

}  // namespace
}  // namespace telesym::crash
