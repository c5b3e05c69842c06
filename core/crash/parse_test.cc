#include "core/crash/parse.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/crash/pc_reading.h"
#include "core/crash/proto_tombstone.h"
#include "core/crash/testing/reports.h"
#include "core/crash/testing/whole_report.h"
#include "core/crash/text_parser.h"

namespace telesym::crash {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

Report Parse(absl::string_view text) { return ParseReport(AsBytes(text)).value(); }
std::string Outline(absl::string_view text) { return Describe(Parse(text)); }
std::string Error(absl::string_view text) { return ParseReport(AsBytes(text)).status().ToString(); }

Frame OnlyFrame(absl::string_view text) {
  return Parse(text).crashes.at(0).threads.at(0).frames.at(0);
}

std::string Repeat(absl::string_view text, size_t count) {
  std::string result;
  while (count-- > 0) absl::StrAppend(&result, text);
  return result;
}

// Puts each line in the place of the `@` in `format`.
std::vector<std::string> Logged(absl::string_view text, absl::string_view format) {
  std::vector<std::string> lines;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    lines.push_back(absl::StrReplaceAll(format, {{"@", line}}) + "\n");
  }
  return lines;
}

TEST(FrameTest, ReadsEveryShape) {
  for (const auto& [line, expected] : kFrameShapes) {
    EXPECT_EQ(Describe(OnlyFrame(line)), expected) << line;
    const std::string logged = absl::StrCat("[unknown] prefix: ", line, " \t");
    const Frame frame = OnlyFrame(logged);
    EXPECT_EQ(Describe(frame), expected) << logged;
    EXPECT_EQ(frame.position->prefix.In(logged), "[unknown] prefix: ");
    EXPECT_EQ(frame.position->body.In(logged), line);
  }
}

TEST(FrameTest, IgnoresLookalikes) {
  EXPECT_EQ(Outline("#0 dalvik.system.PathClassLoader: [], parent #1\n"
                    "    #00  0000007fc1a2b3c0  0000000000000000\n"
                    "Meet at noon (sharp)\n"
                    "a.b.Oops: no frame follows\n"
                    "Fatal signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0 in tid 7\n"),
            "");
}

TEST(FrameTest, SpansSkipColoursAndTags) {
  const std::string line = "\x1b[38;5;196mF( 12)\xc2\xa0#00 pc \x1b[1m10  /a.so\x1b[0m  (DEBUG)";
  const Frame frame = OnlyFrame(line);
  EXPECT_EQ(Describe(frame), "#0 10 /a.so");
  EXPECT_EQ(frame.position->body.In(line), "#00 pc \x1b[1m10  /a.so");
}

TEST(TextTest, ReadsEachKindOfReportInEachLogFormat) {
  for (const auto& [text, expected] : kReports) {
    for (const absl::string_view format : kLogFormats) {
      std::string log;
      for (const std::string& line : Logged(text, format)) log += line;
      EXPECT_EQ(Outline(log), expected) << format;
    }
  }
}

TEST(TextTest, SeparatesReportsThatFollowEachOther) {
  for (const auto& first : kReports) {
    for (const auto& second : kReports) {
      EXPECT_EQ(Outline(absl::StrCat(first.text, second.text)),
                absl::StrCat(first.expected, second.expected));
    }
  }
}

TEST(TextTest, SeparatesInterleavedWriters) {
  const auto native = Logged(kTombstone.text, "05-06 07:08:09.010  900  900 F DEBUG   : @");
  const auto java = Logged(kJavaCrash.text, "05-06 07:08:09.010  71  71 E AndroidRuntime: @");
  std::string log;
  for (size_t i = 0; i < native.size(); ++i) {
    absl::StrAppend(&log, native[i], "05-06 07:08:09.010  5  6 I Noise: a.b.Error: it's '\n",
                    i < java.size() ? java[i] : "");
  }
  EXPECT_EQ(Outline(log), absl::StrCat(kTombstone.expected, kJavaCrash.expected));
}

TEST(TextTest, ALineWithNoPrefixContinuesTheOneBefore) {
  EXPECT_EQ(Outline(absl::StrCat("2024-05-06 07:08:09.010 71-71/app E/AndroidRuntime: ",
                                 kJavaCrash.text)),
            kJavaCrash.expected);
}

TEST(TextTest, ATombstoneGoesOnAfterTheLogThatItQuotes) {
  EXPECT_EQ(Outline(absl::StrReplaceAll(
                kTombstone.text, {{"memory near x0:", "05-06 07:08:09.010  5  6 I Tag: hello"}})),
            kTombstone.expected);
}

TEST(TextTest, ABareBacktraceInheritsNothing) {
  EXPECT_EQ(Outline(absl::StrCat(kTombstone.text, "#00 pc 10 /a.so\n#01 pc 20 /a.so")),
            absl::StrCat(kTombstone.expected,
                         "native\n thread crashed\n  #0 10 /a.so\n"
                         "  #1 20 /a.so\n"));
}

TEST(TextTest, ReadsFilesSavedOnWindows) {
  const std::string crlf = absl::StrReplaceAll(kTombstone.text, {{"\n", "\r\n"}});
  std::string utf16 = "\xff\xfe";
  for (const char c : crlf) utf16 += {c, '\0'};
  EXPECT_EQ(Outline("\xef\xbb\xbf" + crlf), kTombstone.expected);
  EXPECT_EQ(Outline(utf16), kTombstone.expected);
  EXPECT_EQ(Outline("My crash\n\n" + absl::StrReplaceAll(kTombstone.text, {{"\n", "\n\n"}})),
            kTombstone.expected);
  EXPECT_THAT(Error(utf16.substr(2)), HasSubstr("byte-order mark"));
  EXPECT_THAT(Error("\x1f\x8b\x08"), HasSubstr("gzip"));
}

TEST(TextTest, TakesTheVersionFromTheFingerprint) {
  const auto version = [](absl::string_view release) {
    return Parse(absl::StrCat("Build fingerprint: 'a/b/c:", release, "/X/1:user/k'\n#00 pc 1 /a"))
        .crashes.at(0)
        .android_version;
  };
  EXPECT_EQ(version("6.0.1"), 6);
  EXPECT_EQ(version("8.1.0"), 8);
  EXPECT_EQ(version("16"), 16);
  EXPECT_EQ(version("Baklava"), std::nullopt);
}

TEST(TextTest, SaysAtOnceWhatALineIs) {
  TextParser parser;
  EXPECT_EQ(parser.Feed("hello")->kind, Line::Kind::kOther);
  EXPECT_EQ(parser.Feed("Build fingerprint: 'a/b/c:10/X/1:user/k'")->kind, Line::Kind::kHeading);
  const Line frame = parser.Feed("  #00 pc 1f  /a.so").value();
  ASSERT_EQ(frame.kind, Line::Kind::kFrame);
  EXPECT_EQ(frame.position.line, 3);
  EXPECT_EQ(frame.crash->android_version, 10);
  EXPECT_TRUE(frame.thread->crashed);
  EXPECT_EQ(Describe(*frame.frame), "#0 1f /a.so");
  const absl::string_view text = "E/Tag( 5): Caused by: a.b: c.d";
  const Line exception = parser.Feed(text).value();
  EXPECT_EQ(exception.kind, Line::Kind::kException);
  EXPECT_EQ(exception.position.body.In(text), "a.b");
}

TEST(TextTest, ALogMayGoOnForEverIfItsCrashesAreTaken) {
  TextParser parser;
  size_t crashes = 0;
  for (size_t i = 0; i < kMaxRecords + 10; ++i) {
    ASSERT_TRUE(parser.Feed(absl::StrCat("F/DEBUG(", i / 4, "): #00 pc 10 /a.so")).ok());
    crashes += parser.TakeFinished().size();
  }
  const size_t rest = parser.Finish().size();
  EXPECT_EQ(rest, TextParser::kMaxWriters);
  EXPECT_EQ(crashes + rest, kMaxRecords + 10);
}

TEST(TextTest, WarnsOfDamageAndReadsTheRest) {
  const Report report = Parse("#00 pc 10000000000000000 /a.so\n" + Repeat("x", kMaxLineSize + 1) +
                              "\n#01 abs 0000007000001000 virt 00000\n#02 pc 10 /a.so");
  EXPECT_THAT(report.warnings, ElementsAre(HasSubstr("line 1 is not read: the frame's address"),
                                           HasSubstr("64 KiB"), HasSubstr("cut short")));
  EXPECT_EQ(Describe(report), "native\n thread crashed\n  #2 10 /a.so\n");
  EXPECT_EQ(Parse(Repeat("#00 pc z\n", 25)).warnings.back(), "5 more lines are not read");
}

TEST(TextTest, RefusesWhatPassesALimit) {
  EXPECT_THAT(Error(std::string(kMaxReportSize + 1, 'x')), HasSubstr("larger than 16 MiB"));
  EXPECT_THAT(Error(std::string(kMaxReportLines + 1, '\n')), HasSubstr("500000 lines"));
  const std::string most = Repeat("at a.b()\n", kMaxRecords);
  EXPECT_THAT(Parse(most).crashes.at(0).threads.at(0).frames, SizeIs(kMaxRecords));
  EXPECT_THAT(Error(most + "at a.b()"), HasSubstr("100000 lines"));
}

TEST(TextTest, ReadsLongLinesOfOnePiece) {
  for (const absl::string_view piece : {"(", ")", " (a)", "#1 ", "at a.b(", "\x1b[", "\"", "a."}) {
    const std::string line = Repeat(piece, (kMaxLineSize - 20) / piece.size());
    EXPECT_THAT(Parse(absl::StrCat(line, "\n#00 pc 10 ", line)).crashes, SizeIs(1)) << piece;
  }
}

TEST(TextTest, NoTruncationInventsALineOrACrash) {
  for (const auto& report : kReports) {
    for (size_t size = 0; size < report.text.size(); ++size) {
      const absl::string_view text = report.text.substr(0, size);
      const std::vector<absl::string_view> lines = absl::StrSplit(text, '\n');
      const Report cut = Parse(text);
      ASSERT_LE(cut.crashes.size(), 1) << text;
      if (cut.crashes.empty()) continue;
      for (const Thread& thread : cut.crashes[0].threads) {
        for (const Frame& frame : thread.frames) {
          EXPECT_LE(frame.position->body.end, lines.at(frame.position->line - 1).size());
        }
      }
    }
  }
}

Thread FirstThread(absl::string_view text) { return Parse(text).crashes.at(0).threads.at(0); }

TEST(RecordTest, OneThatIsCutShortIsUnfinishedAndSparesTheNext) {
  const Thread whole = FirstThread(kRecord.text);
  for (size_t size = kRecord.text.find("\nABI"); size < kRecord.text.size() - 1; ++size) {
    const Report report = Parse(absl::StrCat(kRecord.text.substr(0, size), kRecord.text));
    ASSERT_THAT(report.crashes, SizeIs(2)) << size;
    const Thread& cut = report.crashes[0].threads.at(0);
    EXPECT_TRUE(cut.unfinished) << size;
    for (size_t i = 0; i < cut.frames.size(); ++i) {
      EXPECT_EQ(cut.frames[i].code, whole.frames.at(i).code);
    }
    EXPECT_EQ(Describe(Report{{report.crashes[1]}, {}}), kRecord.expected);
  }
}

TEST(RecordTest, IsUnfinishedIfItSaysSoOrLostALine) {
  for (const auto& [from, to] : {std::pair{"complete", "unfinished"}, {"#00 exact", "dropped"}}) {
    EXPECT_TRUE(FirstThread(absl::StrReplaceAll(kRecord.text, {{from, to}})).unfinished) << from;
  }
}

TEST(RecordTest, EndsAtItsLastLine) {
  TextParser parser;
  for (const absl::string_view line : absl::StrSplit(kRecord.text, '\n')) {
    ASSERT_TRUE(parser.Feed(line).ok());
  }
  EXPECT_THAT(parser.TakeFinished(), SizeIs(1));
}

TEST(RecordTest, ALaterVersionIsNamedAndNotRead) {
  const std::string later =
      absl::StrReplaceAll(kRecord.text, {{"version 1", "version 12\nCause: a new line"}});
  const Report report = Parse(absl::StrCat(later, kRecord.text, later, kTombstone.text));
  EXPECT_EQ(Describe(report), absl::StrCat(kRecord.expected, kTombstone.expected));
  EXPECT_THAT(
      report.warnings,
      ElementsAre(HasSubstr("version 12, and this telesym reads version 1"), HasSubstr("upgrade")));
}

TEST(RecordTest, ADamagedIdIsAWarning) {
  EXPECT_THAT(Parse("#00 exact 0x10 xyz \"/a\"").warnings, ElementsAre(HasSubstr("module ID")));
}

TEST(TextTest, AStackIsUnfinishedIfTheReportSaysSo) {
  const auto unfinished = [](absl::string_view lines) {
    return FirstThread(absl::StrCat("pid: 1, tid: 1, name: a\n", lines)).unfinished;
  };
  EXPECT_FALSE(unfinished("1 total frames\nbacktrace:\n#00 pc 10 /a.so"));
  EXPECT_TRUE(unfinished("2 total frames\nbacktrace:\n#00 pc 10 /a.so"));
  EXPECT_TRUE(unfinished("Failed to unwind"));
  EXPECT_TRUE(FirstThread("\"a\" sysTid=5\nUnwind failed: tid = 5: Error Invalid Map").unfinished);
}

TEST(TextTest, ACircularReferenceNamesAClassAndStartsNoStack) {
  for (const absl::string_view text :
       {"\t[CIRCULAR REFERENCE: a.b]", "\t[CIRCULAR REFERENCE:a.b: c.Error: [x]]",
        "Caused by: [CIRCULAR REFERENCE: a.b: why]", "E/Tag( 5): [CIRCULAR REFERENCE: a.b"}) {
    const Line line = TextParser().Feed(text).value();
    EXPECT_EQ(line.kind, Line::Kind::kException) << text;
    EXPECT_EQ(line.position.body.In(text), "a.b");
    EXPECT_EQ(Outline(absl::StrCat(kJavaCrash.text, text)), kJavaCrash.expected);
  }
  EXPECT_EQ(TextParser().Feed("[CIRCULAR REFERENCE: no such class]")->kind, Line::Kind::kOther);
}

TEST(CodeTest, ReadsTaggedRowsOf64BitWordsInEachLogFormat) {
  constexpr absl::string_view kText = R"(pid: 1, tid: 1, name: a
    x0  0000007000001a00  x1  0000000000000001
    lr  0000007000001a40  sp  0000007fc0000000  pc  0000007000001a2c  pst 0000000060000000
backtrace:
      #00 pc 0000000000001a2c  /a.so
allocated by thread 2:
      #00 pc 0000000000000030  /libc.so
memory near x0 (/a.so):
    00000070000019e0 3030303030303030 3030303030303030  0000000000000000
memory near pc (/a.so):
    0b00007000001a00 6867666564636261 706f6e6d6c6b6a69  abcdefghijklmnop
    0c00007000001a10 3736353433323130 3736353433323130  0123456701234567
memory near lr (/a.so):
    0000007000001a20 3030303030303030 3030303030303030  0000000000000000)";
  for (const absl::string_view format : kLogFormats) {
    std::string log;
    for (const std::string& line : Logged(kText, format)) log += line;
    EXPECT_THAT(FirstThread(log).code,
                ElementsAre(CodeDump{-0x2c, "abcdefghijklmnop0123456701234567"}))
        << format;
  }
}

TEST(CodeTest, ReadsRunsOf32BitWordsBetweenUnreadableOnes) {
  const auto code = [](absl::string_view registers, absl::string_view pc, absl::string_view name) {
    return FirstThread(absl::StrCat("pid: 1, tid: 1, name: a\n", registers, "\nbacktrace:\n#00 pc ",
                                    pc, " /a.so\n\ncode around ", name, R"(:
    f7000ff8 -------- -------- 64636261 68676665  ........abcdefgh
    f7001008 6c6b6a69 -------- 706f6e6d 7473)"))
        .code;
  };
  const absl::string_view arm = "ip f7001000  sp ff000000  lr f7001000  pc f7001004  cpsr 60000030";
  EXPECT_THAT(code(arm, "1004", "pc"),
              ElementsAre(CodeDump{-4, "abcdefghijkl"}, CodeDump{12, "mnop"}));
  EXPECT_THAT(code("eip f7001005  ebp ff000000", "1005", "eip"),
              ElementsAre(CodeDump{-5, "abcdefghijkl"}, CodeDump{11, "mnop"}));
  EXPECT_THAT(code(arm, "1004", "ip"), IsEmpty());
  EXPECT_THAT(code(arm, "1230", "pc"), IsEmpty());
  EXPECT_THAT(code("", "1004", "pc"), IsEmpty());
}

// Protobuf's encoding, written out so that the test does not share the parser's .proto file.
std::string Varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}
std::string Put(int field, uint64_t value) { return Varint(field << 3) + Varint(value); }
std::string Put(int field, const std::string& bytes) {
  return Varint(field << 3 | 2) + Varint(bytes.size()) + bytes;
}

// kTombstone, with the crashed thread last.
std::string ProtoTombstone() {
  const auto frame = [](uint64_t pc) { return Put(1, pc) + Put(2, 0x7000) + Put(6, "/libc.so"); };
  const std::string top = Put(1, 0x1a2c) + Put(4, "Game::Tick(int)") + Put(5, 44) +
                          Put(6, "/app/base.apk!libgame.so") + Put(7, 0x4000) + Put(8, "ab12");
  const std::string heap = Put(3, 73) + Put(4, frame(0x30)) + Put(5, 71) + Put(6, frame(0x20));
  return Put(1, 1) + Put(2, "acme/x/y:14/U1/9:user/release-keys") + Put(5, 71) + Put(6, 72) +
         Put(9, "com.acme") + Put(9, "-v") +
         Put(10, Put(1, 11) + Put(2, "SIGSEGV") + Put(4, "SEGV_MTESERR") + Put(8, 1) + Put(9, 16)) +
         Put(14, "first\nsecond") + Put(15, Put(1, "Use After Free") + Put(2, Put(3, heap))) +
         Put(16, Put(1, 71) + Put(2, Put(2, "com.acme") + Put(4, frame(0x40)))) +
         Put(16, Put(1, 72) + Put(2, Put(2, "Game loop") + Put(4, top) + Put(4, frame(0x10))));
}

TEST(ProtoTest, GivesWhatTheTextGives) {
  EXPECT_EQ(Outline(ProtoTombstone()), kTombstone.expected);
  for (const auto& report : kReports) EXPECT_FALSE(IsProtoTombstone(AsBytes(report.text)));
}

TEST(ProtoTest, KeepsTheMemoryNearThePcAlone) {
  const auto dump = [](const std::string& name, uint64_t address) {
    return Put(5, Put(1, name) + Put(3, address) + Put(4, "code of " + name));
  };
  const std::string thread =
      Put(4, Put(1, 0x24) + Put(2, 0x7024)) + dump("lr", 0x6ff0) + dump("pc", 0x7000);
  EXPECT_THAT(FirstThread(Put(1, 1) + Put(16, Put(2, thread))).code,
              ElementsAre(CodeDump{-0x24, "code of pc"}));
}

TEST(ProtoTest, ReadsArm32AndNamesThatAreNotUtf8) {
  EXPECT_EQ(Outline(Put(2, "unknown") + Put(5, 1) + Put(6, 1) +
                    Put(16, Put(1, 1) + Put(2, Put(2, "caf\xc3")))),
            "native arm pid=1\n thread crashed 'caf\xc3' tid=1\n");
}

TEST(ProtoTest, ATruncationIsAnErrorOrKeepsWholeThreads) {
  const std::string file = ProtoTombstone();
  size_t silent = 0;
  for (size_t size = 1; size < file.size(); ++size) {
    const auto report = ParseReport(AsBytes(file).first(size));
    if (!report.ok()) {
      EXPECT_THAT(report.status().ToString(), HasSubstr("cut short"));
      continue;
    }
    EXPECT_THAT(report->crashes.at(0).threads, SizeIs(3));
    silent += report->warnings.empty();
  }
  EXPECT_EQ(silent, 0);
}

TEST(ProtoTest, RefusesTooManyFramesBeforeAllocatingThem) {
  const std::string frames = Repeat(Put(4, ""), kMaxRecords);
  EXPECT_THAT(Error(Put(1, 1) + Put(16, Put(2, frames))), HasSubstr("100000 frames"));
  EXPECT_THAT(Error(Put(1, 1) + Put(15, Put(2, Put(3, frames)))), HasSubstr("100000 frames"));
}

std::vector<PcReading> Readings(absl::string_view line, std::optional<int> version,
                                Architecture architecture = Architecture::kArm64) {
  return PcReadings(std::get<NativeFrame>(OnlyFrame(line).code), version, architecture);
}

using enum PcReading::Kind;
using R = PcReading;

TEST(PcReadingTest, FollowsTheVersion) {
  const absl::string_view line = "#00 pc 120 /a.so (offset 0x3000)";
  for (int version = 6; version <= 16; ++version) {
    std::vector<R> expected = {{kVirtualAddress, 0x120}};
    if (version <= 10) expected.insert(expected.begin(), {kElfOffset, 0x120});
    if (version <= 8) expected = {{kMappedFileOffset, 0x3120}};
    EXPECT_EQ(Readings(line, version), expected) << version;
  }
}

TEST(PcReadingTest, Android8MayHaveAddedTheSegmentsAddress) {
  EXPECT_THAT(Readings("#00 pc 120 /a.so", 8),
              ElementsAre(R{kVirtualAddress, 0x120}, R{kElfOffset, 0x120}));
  EXPECT_THAT(Readings("#00 pc 3120 /a.so (offset 0x3000)", 8),
              ElementsAre(R{kMappedFileOffset, 0x6120}, R{kVirtualAddress, 0x3120}));
  EXPECT_THAT(Readings("#00 pc 3120 /a.oat (offset 0x3000)", 8),
              ElementsAre(R{kVirtualAddress, 0x3120}));
}

TEST(PcReadingTest, Android9MayGiveAnOffsetInTheApk) {
  EXPECT_THAT(Readings("#00 pc 3120 /a.apk (offset 0x3000)", 9),
              ElementsAre(R{kMappedFileOffset, 0x3120}, R{kMappedFileOffset, 0x6120},
                          R{kVirtualAddress, 0x3120}, R{kBytecodeOffset, 0x6120}));
}

TEST(PcReadingTest, PrefersTheNewestWithoutAVersion) {
  EXPECT_THAT(
      Readings("#00 pc 120 /a.so (offset 0x3000)", {}),
      ElementsAre(R{kVirtualAddress, 0x120}, R{kElfOffset, 0x120}, R{kMappedFileOffset, 0x3120}));
  EXPECT_THAT(Readings("#00 pc 120 /base.apk!a.so (offset 0x3000)", {}),
              ElementsAre(R{kVirtualAddress, 0x120}, R{kElfOffset, 0x120}));
}

TEST(PcReadingTest, KnowsBytecode) {
  EXPECT_THAT(Readings("#00 pc 120 /base.apk (offset 0x3000)", 13),
              ElementsAre(R{kVirtualAddress, 0x120}, R{kBytecodeOffset, 0x3120}));
  EXPECT_THAT(Readings("#00 pc 120 /base.vdex", 13), ElementsAre(R{kBytecodeOffset, 0x120}));
  EXPECT_THAT(Readings("#00 pc 120 [anon:dalvik-classes.dex extracted in memory from /a.apk]", 13),
              ElementsAre(R{kExtractedDexOffset, 0x120}));
}

TEST(PcReadingTest, OtherShapesIgnoreTheVersionAndArmDropsTheThumbBit) {
  EXPECT_THAT(Readings("#0 0x7121 (/a.so+0x121)", 9, Architecture::kArm),
              ElementsAre(R{kVirtualAddress, 0x120}));
  EXPECT_THAT(Readings("#00 pc 121 /a.so", 11, Architecture::kX86),
              ElementsAre(R{kVirtualAddress, 0x121}));
}

TEST(PcReadingTest, GivesNoneThatCannotBeRight) {
  for (const absl::string_view line :
       {"#00 pc 120 [vdso]", "#0 0x7121 (<unknown module>)", "#00 pc 120 /a.jar (offset 0x30",
        "#00 pc 120 /a.jar (offset 0xffffffffffffffff)"}) {
    EXPECT_THAT(Readings(line, {}), IsEmpty()) << line;
  }
}

}  // namespace
}  // namespace telesym::crash
