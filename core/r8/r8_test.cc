#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/r8/compiler.h"
#include "core/r8/text_retracer.h"

namespace telesym::r8 {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

std::vector<RetracedFrame> RetraceStack(const Mapping& mapping, absl::string_view thrown,
                                        std::span<const ObfuscatedFrame> frames) {
  Retracer retracer(mapping);
  retracer.StartStack(thrown);
  std::vector<RetracedFrame> results;
  results.reserve(frames.size());
  for (const ObfuscatedFrame& frame : frames) results.push_back(retracer.Next(frame));
  return results;
}

constexpr absl::string_view kShop = R"(# compiler: R8
# {"id":"com.android.tools.r8.mapping","version":"2.2"}
# pg_map_id: 5B46fdc
shop.Cart -> a.a:
# {"id":"sourceFile","fileName":"Basket.kt"}
    int size -> a
    1:1:void <init>():9:9 -> <init>
    0:3:int shop.Price.round(int):20:23 -> a
    0:3:int total():51 -> a
      # {"id":"com.android.tools.r8.residualsignature","signature":"()J"}
    4:4:int shop.Price.cents():30:30 -> a
    4:4:int total():52 -> a
      # {'id':'com.android.tools.r8.rewriteFrame', conditions:['throws(Ljava/lang/NullPointerException;)'], actions:['removeInnerFrames(1)']}
    5:5:int total():53:53 -> a
    6:6:int total():54:54 -> a
    7:7:int total():0:0 -> a
      # {"id":"com.android.tools.r8.outlineCallsite","positions":{"1":5,"2":6}}
    void remove(int) -> b
    void add(long) -> b
    1:1:void clear():70:71 -> c
    1:2:void save():80:81 -> d
shop.Cart$$Lambda0 -> a.b:
# {"id":"com.android.tools.r8.synthesized"}
    1:1:void shop.Cart.lambda$save$0():82:82 -> run
    1:1:void run():0 -> run
      # {"id":"com.android.tools.r8.synthesized"}
    2:2:void run():0:0 -> run
shop.Cart$$Outline0 -> a.c:
    1:2:int m():0:0 -> a
      # {"id":"com.android.tools.r8.outline"}
shop.Price -> R8$$REMOVED$$CLASS$$0:
# {"id":"sourceFile","fileName":"Money.kt"}
shop.SoldOut -> a.d:
shop.TaxKt -> a.e:
    1:1:void due(int):5:5 -> a
)";

CompiledMapping Compile(absl::string_view text) { return CompileMapping(AsBytes(text)).value(); }

std::string RetraceWith(const Mapping& mapping, absl::string_view trace) {
  TextRetracer retracer(mapping);
  std::vector<std::string> lines;
  for (const absl::string_view line : absl::StrSplit(trace, '\n')) {
    for (std::string& result : retracer.Next(line)) lines.push_back(std::move(result));
  }
  return absl::StrJoin(lines, "\n");
}

std::string Retrace(absl::string_view trace, absl::string_view mapping = kShop) {
  const CompiledMapping compiled = Compile(mapping);
  return RetraceWith(Mapping::Open(AsBytes(compiled.bytes)).value(), trace);
}

std::string Repeat(absl::string_view text, size_t count) {
  return absl::StrJoin(std::vector<absl::string_view>(count, text), "");
}

std::string Utf16(absl::string_view ascii) {
  std::string text = "\xff\xfe";
  for (const char c : ascii) text += {c, '\0'};
  return text;
}

TEST(Conformance, EqualsR8OnItsOwnCases) {
  const char* root = std::getenv("TELESYM_CONFORMANCE_DIR");
  if (root == nullptr) GTEST_SKIP() << "TELESYM_CONFORMANCE_DIR is not set";
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(absl::StrCat(root, "/r8-retrace"))) {
    if (!entry.is_directory()) continue;
    const auto read = [&](const char* name) {
      return (std::ostringstream() << std::ifstream(entry.path() / name).rdbuf()).str();
    };
    EXPECT_EQ(Retrace(read("input.txt"), read("mapping.txt")), read("expected.txt"))
        << entry.path();
    ++count;
  }
  EXPECT_GE(count, 47);
}

TEST(Text, ExpandsInlineChainsWithEachClassesFile) {
  EXPECT_EQ(Retrace("\tat a.a.a(SourceFile:2)\n\tat a.a.<init>(r8-map-id-5b46fdc:1)"),
            "\tat shop.Price.round(Money.kt:22)\n"
            "\tat shop.Cart.total(Basket.kt:51)\n"
            "\tat shop.Cart.<init>(Basket.kt:9)");
}

TEST(Text, GuessesAFileThatTheMappingOmits) {
  EXPECT_EQ(Retrace("at a.e.a(SourceFile:1)"), "at shop.TaxKt.due(Tax.kt:5)");
  EXPECT_EQ(Retrace("at a.d.x(SourceFile:4)"), "at shop.SoldOut.x(SoldOut.java:4)");
  EXPECT_EQ(Retrace("at a.d.x(Native Method)"), "at shop.SoldOut.x(Native Method)");
}

TEST(Text, ListsAmbiguousMethodsAndLines) {
  EXPECT_EQ(Retrace(" at a.a.b(:8)"),
            " at shop.Cart.add(Basket.kt:8)\n <OR> at shop.Cart.remove(Basket.kt:8)");
  EXPECT_EQ(Retrace(" at a.a.c(:1)"),
            " at shop.Cart.clear(Basket.kt:70)\n <OR> at shop.Cart.clear(Basket.kt:71)");
}

TEST(Text, HidesEveryRangeOfASynthesizedMethod) {
  EXPECT_EQ(Retrace("at a.b.run(:1)\nat a.b.run(:2)"), "at shop.Cart.lambda$save$0(Basket.kt:82)");
}

TEST(Text, GivesAnOutlinesLineToItsCaller) {
  EXPECT_EQ(Retrace("at a.c.a(:2)\nat a.a.a(:7)\nat a.a.a(:7)"),
            "at shop.Cart.total(Basket.kt:54)\nat shop.Cart.total(Basket.kt)");
}

TEST(Text, RewritesOnlyTheTopFrameOfTheNamedException) {
  const std::string caller = "\nat shop.Cart.total(Basket.kt:52)";
  const std::string both = "\nat shop.Price.cents(Money.kt:30)" + caller;
  EXPECT_EQ(Retrace("java.lang.NullPointerException\nat a.a.a(:4)\nat a.a.a(:4)"),
            "java.lang.NullPointerException" + caller + both);
  EXPECT_EQ(Retrace("java.lang.Error\nat a.a.a(:4)"), "java.lang.Error" + both);
}

TEST(Text, IgnoresMetadataNewerThanTheMappingsVersion) {
  EXPECT_EQ(Retrace("at a.c.a(:2)", absl::StrReplaceAll(kShop, {{"2.2", "1.0"}})),
            "at shop.Cart$$Outline0.m(Cart.java)");
  EXPECT_EQ(Retrace("at a.b.run(:2)", absl::StrReplaceAll(kShop, {{"2.2", "experimental"}})),
            "at shop.Cart$$Lambda0.run(Cart.java)");
}

TEST(Text, RetracesExceptionClasses) {
  for (const char* form :
       {"@", "@: no stock left", "@: gone", "Caused by: @", "\tSuppressed: @: no stock left",
        "Exception in thread \"main\" @", "\t[CIRCULAR REFERENCE: @]"}) {
    EXPECT_EQ(Retrace(absl::StrReplaceAll(form, {{"@", "a.d"}})),
              absl::StrReplaceAll(form, {{"@", "shop.SoldOut"}}));
  }
}

TEST(Text, KeepsWhatALogPutsAroundEachLine) {
  for (const char* form : {"01-02 03:04:05.678  77  77 E AndroidRuntime: @", "E/Chat (   77): @",
                           "@\r", "2024-01-02 03:04:05.678 77-77/shop E/AndroidRuntime: @",
                           "2024-01-02 03:04:05.678  77-77  AndroidRuntime  shop  E  @"}) {
    const auto line = [&](const char* text) {
      return absl::StrReplaceAll(form, {{"@", text}}) + "\n";
    };
    EXPECT_EQ(Retrace(line("a.d: gone") + line("\tat a.a.b(:8)")),
              line("shop.SoldOut: gone") + line("\tat shop.Cart.add(Basket.kt:8)") +
                  line("\t<OR> at shop.Cart.remove(Basket.kt:8)"));
  }
  for (const std::string suffix : {" ~[shop.jar:1]", "  (AndroidRuntime)", "\x1b[0m", "\u00a0"}) {
    EXPECT_EQ(Retrace("at app//a.a.d(:2)" + suffix),
              "at app//shop.Cart.save(Basket.kt:81)" + suffix);
  }
}

TEST(Text, LeavesOtherLinesAlone) {
  const std::string text = absl::StrCat(
      "\n\t... 3 more\nat z.z.z(Z.java:3)\nthat a.a.d(:1)\nat a.a.d(:1\nat )\nsee a.d now\n\xff\n",
      Repeat("at ", 100000), ")\n", Repeat("x\" (", 100000), "\n", Repeat(" ", 100000));
  EXPECT_TRUE(Retrace(text) == text);
}

class Structured : public testing::Test {
 protected:
  RetracedFrame One(const ObfuscatedFrame& frame) {
    return RetraceStack(mapping_, "", {&frame, 1})[0];
  }

  const CompiledMapping compiled_ = Compile(kShop);
  const Mapping mapping_ = Mapping::Open(AsBytes(compiled_.bytes)).value();
};

TEST_F(Structured, TakesADexPcOfZeroAsALine) {
  const RetracedFrame frame = One({"a.a", "a", "", 0});
  EXPECT_THAT(frame.alternatives,
              ElementsAre(InlineChain{{"shop.Price", "round", "Money.kt", 20},
                                      {"shop.Cart", "total", "Basket.kt", 51}}));
  EXPECT_EQ(frame.retraced, Retraced::kFully);
  EXPECT_FALSE(frame.ambiguous);
}

TEST_F(Structured, MarksAFrameWithNoLineAndDoesNotExplodeIt) {
  const RetracedFrame inlined = One({"a.a", "a", "", std::nullopt});
  EXPECT_THAT(inlined.alternatives, ElementsAre(InlineChain{{"shop.Cart", "total", "Basket.kt"}}));
  EXPECT_TRUE(inlined.ambiguous);

  const RetracedFrame shared = One({"a.a", "b", "", std::nullopt});
  EXPECT_THAT(shared.alternatives, ElementsAre(InlineChain{{"shop.Cart", "b", "Basket.kt"}}));
  EXPECT_EQ(shared.retraced, Retraced::kClassOnly);
  EXPECT_TRUE(shared.ambiguous);

  const RetracedFrame plain = One({"a.a", "d", "", std::nullopt});
  EXPECT_THAT(plain.alternatives, ElementsAre(InlineChain{{"shop.Cart", "save", "Basket.kt"}}));
  EXPECT_FALSE(plain.ambiguous);
}

TEST_F(Structured, SaysHowFarEachFrameOfAStackGot) {
  const std::vector<ObfuscatedFrame> stack = {
      {"a.a", "a", "", 4}, {"a.b", "run", "", 2}, {"a.a", "d", "", 99}, {"z", "z", "Z.java", 3}};
  const auto frames = RetraceStack(mapping_, "java.lang.NullPointerException", stack);
  ASSERT_EQ(frames.size(), 4);
  EXPECT_THAT(frames[0].alternatives,
              ElementsAre(InlineChain{{"shop.Cart", "total", "Basket.kt", 52}}));
  EXPECT_THAT(frames[1].alternatives, IsEmpty());
  EXPECT_EQ(frames[2].retraced, Retraced::kClassOnly);
  EXPECT_EQ(frames[3].retraced, Retraced::kNothing);
  EXPECT_THAT(frames[3].alternatives, ElementsAre(InlineChain{{"z", "z", "Z.java", 3}}));
}

TEST(Limits, AHugeAmbiguityGivesTheMethodAlone) {
  EXPECT_EQ(Retrace("at a.a(:1)", "A -> a:\n 1:1:void f():1:2000000000 -> a"), "at A.f(A.java)");
}

TEST(Limits, WhatPassesThemIsLeftOutWithAWarning) {
  for (const std::string& members :
       {Repeat(" 1:1:void f():1 -> a\n", format::kMaxChainDepth + 1),
        Repeat(" void f() -> a\n", format::kMaxChainsOfMethod + 1),
        absl::StrCat(" void ", Repeat("f", format::kMaxNameSize + 1), "() -> a\n"),
        absl::StrCat("# {a:", Repeat("[", 60000), "\n")}) {
    EXPECT_THAT(Compile("A -> a:\n" + members).warnings, ElementsAre(StartsWith("line 2: ")));
    EXPECT_EQ(Retrace("at a.a(:1)", "A -> a:\n" + members), "at A.a(A.java:1)");
  }
}

TEST(Compiler, GivesTheSameBytesHoweverTheTextWasSaved) {
  const CompiledMapping clean = Compile(kShop);
  EXPECT_THAT(clean.warnings, IsEmpty());
  const std::string crlf = absl::StrReplaceAll(kShop, {{"\n", "\r\n"}});
  for (const std::string& text :
       {crlf, Utf16(crlf), "\xef\xbb\xbf" + crlf, absl::StrReplaceAll(kShop, {{"\n", "\r"}}),
        absl::StrReplaceAll(kShop, {{"\n", " \n\n\t"}}), absl::StrReplaceAll(kShop, {{"    ", ""}}),
        absl::StrCat("Mapping of release 7\n", kShop.substr(0, kShop.size() - 1))}) {
    EXPECT_TRUE(LooksLikeMapping(AsBytes(text)));
    EXPECT_EQ(ReadMapId(AsBytes(text)).value().ToString(), "r8:5b46fdc");
    EXPECT_TRUE(Compile(text).bytes == clean.bytes) << text;
  }
}

TEST(Compiler, RecognisesOnlyMappings) {
  EXPECT_TRUE(LooksLikeMapping(AsBytes("shop.Cart -> a:\n")));
  EXPECT_EQ(ReadMapId(AsBytes("shop.Cart -> a:\n# pg_map_id: 12\n")), std::nullopt);
  EXPECT_EQ(ReadMapId(AsBytes("# pg_map_id: 5b4")), std::nullopt);
  for (const char* text : {"", "# notes\n", "def f() -> int:\n", "a -> b\n", "\177ELF"}) {
    EXPECT_FALSE(LooksLikeMapping(AsBytes(text))) << text;
  }
  EXPECT_THAT(std::string(CompileMapping(AsBytes("\nhello\n")).status().message()),
              HasSubstr("names no class; line 2: "));
}

TEST(Compiler, WarnsOfMalformedLinesAndNeverMisplacesTheirNeighbours) {
  constexpr absl::string_view kDamaged =
      "A -> a:\r\n"
      " 1:1:void inner():5:5 -> a\r\n"
      " 1:1:void middle(:6 -> a\r\n"
      " 1:1:void outer():7 -> a\r\n"
      " 2:2:void outer():8:8 -> a\r\n"
      " 3:99999999999:void outer() -> a\r\n"
      " # {'id':\r\n"
      "B - b:\r\n"
      " void ofB() -> b\r\n"
      "C -> c:\r\n"
      "D -> c:\r\n"
      "# {id:'com.android.tools.r8.mapping',version:9.0}\r\n";
  EXPECT_THAT(Compile(kDamaged).warnings,
              ElementsAre(StartsWith("line 3: "), StartsWith("line 6: "), StartsWith("line 7: "),
                          StartsWith("line 8: "), StartsWith("line 12: format version 9.0"),
                          StartsWith("line 11: ")));
  EXPECT_EQ(Retrace("at a.a(:1)\nat a.a(:2)\nat a.b(:1)\nat c.a(:1)", kDamaged),
            "at A.a(A.java:1)\nat A.outer(A.java:8)\nat A.b(A.java:1)\nat c.a(:1)");
}

TEST(Compiler, DropsAChainThatLostAMiddleLine) {
  EXPECT_EQ(Retrace("at a.a(:1)", "A -> a:\n 1:1:void f():5:5 -> a\n 1:?\n 1:1:void h():7 -> a\n"),
            "at A.a(A.java:1)");
}

TEST(Compiler, CapsItsWarnings) {
  const auto warnings = Compile("A -> a:\n" + Repeat(" ?\n", kMaxWarnings + 5)).warnings;
  ASSERT_EQ(warnings.size(), kMaxWarnings + 1);
  EXPECT_EQ(warnings.back(), "5 more lines have problems");
}

constexpr absl::string_view kTrace =
    "java.lang.NullPointerException\nat a.a.a(:4)\nat a.c.a(:1)\nat a.a.a(:7)\nat a.a.b()\n"
    "at a.a.c(:1)\nat a.b.run(:1)\nat a.e.a(:0)\nend of trace";

TEST(Damage, EveryTruncationOfTheTextCompilesOrIsRefused) {
  const size_t first_class_end = kShop.find("a.a:") + 4;
  for (size_t size = 0; size < kShop.size(); ++size) {
    const std::vector<uint8_t> cut(kShop.begin(), kShop.begin() + size);
    const absl::StatusOr<CompiledMapping> compiled = CompileMapping(cut);
    if (size < first_class_end) continue;
    ASSERT_TRUE(compiled.ok()) << size;
    EXPECT_THAT(RetraceWith(Mapping::Open(AsBytes(compiled->bytes)).value(), kTrace),
                HasSubstr("shop.Cart"));
  }
}

TEST(Damage, CompiledBytesAreRefusedIfCutAndHarmlessIfChanged) {
  const std::string sound = Compile(kShop).bytes;
  for (size_t i = 0; i < sound.size(); ++i) {
    EXPECT_FALSE(Mapping::Open(AsBytes(sound).first(i)).ok());
    for (const uint8_t flip : {0x01, 0x10, 0xff}) {
      std::vector<uint8_t> bytes(sound.begin(), sound.end());
      bytes[i] ^= flip;
      const absl::StatusOr<Mapping> mapping = Mapping::Open(bytes);
      ASSERT_EQ(mapping.ok(), i >= sizeof(format::Header));
      if (!mapping.ok()) continue;
      EXPECT_THAT(RetraceWith(*mapping, kTrace), testing::EndsWith("end of trace"));
    }
  }
}

}  // namespace
}  // namespace telesym::r8
