// Tests of building an index and reading it back, and of the address resolver.

#include "core/index/index.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <xxhash.h>

#include <cstring>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/index/address_resolver.h"
#include "core/index/builder.h"

namespace telesym {
namespace {

namespace format = index_format;
using testing::ElementsAre;

std::string Finish(IndexBuilder& builder) {
  const File file = File::InMemory().value();
  EXPECT_EQ(builder.Finish(file), absl::OkStatus());
  return file.Read(0, file.Size().value()).value();
}

absl::StatusOr<Index> Open(absl::string_view bytes) {
  return Index::Open(File::InMemory(bytes).value());
}

std::string Frame(absl::string_view name, absl::string_view file, uint32_t line) {
  return absl::StrCat(name, "@", file, ":", line, " ");
}

// Each address's frames as text, or "none" or "outside".
std::vector<std::string> Describe(const Index& index, const std::vector<uint64_t>& addresses) {
  std::vector<VirtualAddress> typed;
  typed.reserve(addresses.size());
  for (const uint64_t address : addresses) typed.push_back(VirtualAddress{address});
  std::vector<Location> locations(typed.size());
  index.Lookup(typed, locations);
  std::vector<std::string> answers;
  for (const Location& location : locations) {
    std::string& text = answers.emplace_back();
    index.ForEachFrame(location, [&](uint32_t function, SourcePosition position) {
      const absl::string_view display = index.DisplayName(function);
      text += Frame(display.empty() ? index.LinkageName(function) : display,
                    index.FilePath(position.file()), position.line());
      if ((index.FunctionAt(function).marks & format::kNearest) != 0) text += "nearest";
      if ((index.FunctionAt(function).marks & format::kFolded) != 0) text += "folded";
    });
    if (text.empty()) text = location.scope == format::kOutOfRange ? "outside" : "none";
  }
  return answers;
}

// A random program, told both to a builder and to a plain map from address to answer.
class RandomProgram {
 public:
  RandomProgram(uint32_t seed, int functions_in_region) : random_(seed) {
    // The density of rows decides the page size, and whether pages overflow the fast search.
    const uint64_t max_step = uint64_t{1} << seed % 14;
    for (const uint64_t start : {uint64_t{0x1003}, uint64_t{0xffffff00}, 0xffffffff81000000}) {
      next_ = start;
      for (int i = 0; i < functions_in_region; ++i) {
        answers_[next_] = "none";
        next_ += Below(3) * Below(max_step);
        AddFunction(Below(4) == 0 ? 1 : max_step);
      }
      builder_.AddCode({start, next_});
      answers_[next_] = "outside";
    }
    bytes_ = Finish(builder_);
  }

  const std::string& bytes() const { return bytes_; }

  // Both sides of every boundary, out of order.
  std::vector<uint64_t> Probes() {
    std::vector<uint64_t> probes;
    for (const auto& [address, answer] : answers_) {
      probes.insert(probes.end(), {address - 1, address, address + Below(5000)});
    }
    std::ranges::shuffle(probes, random_);
    return probes;
  }

  const std::string& Expected(uint64_t address) const {
    return std::prev(answers_.upper_bound(address))->second;
  }

 private:
  struct Scope {
    uint32_t number;
    std::string name;
    std::string callers;
  };

  uint64_t Below(uint64_t limit) { return random_() % limit; }

  // A position in `scope`, and the frames that it stands for.
  std::pair<SourcePosition, std::string> Somewhere(const Scope& scope) {
    const std::string file = absl::StrCat("file", Below(5));
    const uint32_t line = Below(4);
    return {{builder_.AddFile(file), line, 0}, Frame(scope.name, file, line) + scope.callers};
  }

  void AddFunction(uint64_t max_step) {
    std::vector<uint64_t> starts(1 + Below(40));
    for (uint64_t& start : starts) start = std::exchange(next_, next_ + 1 + Below(max_step));
    const AddressRange range = {starts[0], next_};
    std::string name = absl::StrCat("f", Below(50));
    if (Below(4) == 0) {
      builder_.AddSymbol({name, range});
      answers_[range.start] = Frame(name, "", 0);
      return;
    }
    std::vector<Scope> scopes = {
        {builder_.BeginFunction(builder_.AddName(name, "", 1), range).value(), name, ""}};
    for (const uint64_t start : starts) {
      if (Below(3) == 0) {
        const Scope caller = scopes[Below(scopes.size())];
        const auto [call, frames] = Somewhere(caller);
        name = absl::StrCat("inlined", Below(50));
        scopes.push_back(
            {builder_.AddInlinedScope(builder_.AddName(name, "", 1), caller.number, call), name,
             frames});
      }
      const Scope& scope = scopes[Below(scopes.size())];
      const auto [position, frames] = Somewhere(scope);
      builder_.AddRow(start, scope.number, position);
      answers_[start] = frames;
    }
  }

  std::mt19937_64 random_;
  IndexBuilder builder_;
  std::map<uint64_t, std::string> answers_ = {{0, "outside"}};
  uint64_t next_ = 0;
  std::string bytes_;
};

TEST(Index, AgreesWithAPlainMap) {
  for (uint32_t seed = 0; seed < 42; ++seed) {
    RandomProgram program(seed, 60);
    const std::vector<uint64_t> probes = program.Probes();
    const std::vector<std::string> answers = Describe(Open(program.bytes()).value(), probes);
    for (size_t i = 0; i < probes.size(); ++i) {
      ASSERT_EQ(answers[i], program.Expected(probes[i])) << "seed " << seed << ", " << probes[i];
    }
  }
}

TEST(Index, TheSameCallsGiveTheSameBytes) {
  // Both are alive at once, so that their hash tables lie, and iterate, differently.
  const RandomProgram first(5, 60);
  const RandomProgram second(5, 60);
  EXPECT_TRUE(first.bytes() == second.bytes());
}

TEST(Index, AnEmptyIndexHasEveryAddressOutOfRange) {
  IndexBuilder builder;
  const Index index = Open(Finish(builder)).value();
  EXPECT_THAT(Describe(index, {0, ~uint64_t{0}}), ElementsAre("outside", "outside"));
  EXPECT_FALSE(index.properties().has_names);
}

TEST(Index, EveryTruncationAndEveryFlippedByteIsRefused) {
  const RandomProgram program(3, 2);
  for (size_t i = 0; i < program.bytes().size(); ++i) {
    std::string flipped = program.bytes();
    flipped[i] ^= 1 << i % 8;
    ASSERT_TRUE(absl::IsDataLoss(Open(flipped).status())) << i;
    ASSERT_TRUE(absl::IsDataLoss(Open(program.bytes().substr(0, i)).status())) << i;
  }
}

TEST(Index, AForgeryWithARightChecksumIsRefusedOrReadWithinBounds) {
  RandomProgram program(3, 2);
  const std::vector<uint64_t> probes = program.Probes();
  size_t opened = 0;
  for (size_t i = format::kChecksummedFrom; i < program.bytes().size(); ++i) {
    for (const char byte : {'\x00', '\x7f', '\xff'}) {
      std::string forged = program.bytes();
      forged[i] = byte;
      const absl::string_view summed = absl::string_view(forged).substr(format::kChecksummedFrom);
      const uint64_t checksum = XXH3_64bits(summed.data(), summed.size());
      std::memcpy(&forged[offsetof(format::Header, checksum)], &checksum, sizeof checksum);
      const absl::StatusOr<Index> index = Open(forged);
      if (!index.ok()) continue;
      ++opened;
      for (const std::string& answer : Describe(*index, probes)) {
        ASSERT_LE(answer.size(), 2 * kMaxInlineDepth * forged.size());
      }
      ASSERT_LE(index->Warnings().size(), 100U);
    }
  }
  EXPECT_GT(opened, program.bytes().size());
}

class Merging : public testing::Test {
 protected:
  void AddFunction(absl::string_view name, AddressRange range, uint32_t line,
                   bool may_be_alias = false) {
    const auto scope = builder_.BeginFunction(builder_.AddName(name, "", 0), range, may_be_alias);
    if (scope) builder_.AddRow(range.start, *scope, {builder_.AddFile("a.c"), line, 0});
  }

  void AddLooseLine(AddressRange range, uint32_t line) {
    ASSERT_TRUE(builder_.BeginLooseLines(range));
    builder_.AddRow(range.start, format::kNoScope, {builder_.AddFile("a.s"), line, 0});
  }

  std::vector<std::string> At(const std::vector<uint64_t>& addresses) {
    return Describe(Open(Finish(builder_)).value(), addresses);
  }

  IndexBuilder builder_;
};

TEST_F(Merging, AFunctionOutranksASizedSymbolWhichOutranksANearestOne) {
  builder_.AddSymbol({"label", {100, 200}, /*nearest=*/true});
  builder_.AddSymbol({"sized", {110, 150}});
  AddFunction("function", {120, 130}, 7);
  EXPECT_THAT(At({109, 110, 120, 130, 150}),
              ElementsAre("label@:0 nearest", "sized@:0 ", "function@a.c:7 ", "sized@:0 ",
                          "label@:0 nearest"));
}

TEST_F(Merging, ThePlainestAliasNamesTheCode) {
  for (const char* name : {"__libc_malloc", "malloc", "_malloc"})
    builder_.AddSymbol({name, {8, 9}});
  EXPECT_THAT(At({8}), ElementsAre("malloc@:0 "));
}

TEST_F(Merging, LooseLinesNeedASymbolThatIsNotFolded) {
  builder_.AddSymbol({"plain", {10, 20}});
  builder_.AddSymbol({"shared", {30, 40}});
  builder_.MarkFolded(30);
  AddLooseLine({15, 40}, 3);
  EXPECT_THAT(At({10, 15, 20, 30}),
              ElementsAre("plain@:0 ", "plain@a.s:3 ", "none", "shared@:0 folded"));
}

TEST_F(Merging, OnlyDifferentFunctionsOnOneRangeAreFolded) {
  AddFunction("first", {10, 20}, 1);
  AddFunction("second", {10, 20}, 2);
  AddFunction("comdat", {20, 30}, 3);
  AddFunction("comdat", {20, 30}, 3);
  AddFunction("memmove", {30, 40}, 4, /*may_be_alias=*/true);
  AddFunction("memcpy", {30, 40}, 4, /*may_be_alias=*/true);
  for (const char* name : {"_ZN1AC1Ev", "_ZN1AC2Ev"}) builder_.AddSymbol({name, {40, 50}});
  for (const char* name : {"_ZN1AC2Ev", "_ZN1BC2Ev"}) builder_.AddSymbol({name, {50, 60}});
  EXPECT_THAT(At({10, 20, 30, 40, 50}),
              ElementsAre("first@a.c:1 folded", "comdat@a.c:3 ", "memmove@a.c:4 ", "A::A()@:0 ",
                          "A::A()@:0 folded"));
}

TEST_F(Merging, AFunctionThatNoSymbolConfirmsYieldsToOneThatIsConfirmed) {
  AddFunction("ghost_at_start", {10, 12}, 1);
  AddFunction("ghost_inside", {14, 16}, 2);
  AddFunction("nested", {18, 20}, 3);
  AddFunction("live", {10, 30}, 4);
  builder_.AddSymbol({"live", {10, 30}});
  builder_.AddSymbol({"nested", {18, 20}});
  EXPECT_THAT(At({10, 14, 18}), ElementsAre("live@a.c:4 ", "live@a.c:4 ", "nested@a.c:3 "));
}

TEST(SourcePosition, ANumberThatDoesNotFitBecomesUnknown) {
  const SourcePosition most(SourcePosition::kMaxFile, SourcePosition::kMaxLine, 65535);
  EXPECT_THAT((std::array{most.file(), most.line(), most.column()}),
              ElementsAre(SourcePosition::kMaxFile, SourcePosition::kMaxLine, 65535));
  EXPECT_EQ(SourcePosition(1, SourcePosition::kMaxLine + 2, 65537), SourcePosition(1, 0, 0));
}

constexpr std::array<Segment, 2> kSegments = {{
    {FileOffset{0x1000}, VirtualAddress{0x401000}, 0x100},
    {FileOffset{0x2000}, VirtualAddress{0x900000}, 0x100},
}};

TEST(AddressResolver, AnOffsetTranslatesByTheSegmentThatHoldsIt) {
  const AddressResolver resolver({.segments = kSegments});
  EXPECT_EQ(resolver.Resolve(0x10ff), VirtualAddress{0x4010ff});
  EXPECT_EQ(resolver.Resolve(0x2000), VirtualAddress{0x900000});
  EXPECT_EQ(resolver.Resolve(0xfff), AddressResolver::kNowhere);
  EXPECT_EQ(resolver.Resolve(0x1100), AddressResolver::kNowhere);
}

TEST(AddressResolver, AnAbsoluteAddressMustLieInItsMapping) {
  const AddressResolver resolver(
      {.window = {0x7f0000, 0x7f0080}, .window_base = 0x2000, .segments = kSegments});
  EXPECT_EQ(resolver.Resolve(0x7f0010), VirtualAddress{0x900010});
  EXPECT_EQ(resolver.Resolve(0x7f0080), AddressResolver::kNowhere);
  EXPECT_EQ(resolver.Resolve(0x7ef000), AddressResolver::kNowhere);
}

TEST(AddressResolver, AReturnAddressStepsBackBeforeItIsTranslated) {
  const auto resolve = [](Architecture architecture, uint64_t offset) {
    const AddressResolver resolver(
        {.architecture = architecture, .return_addresses = true, .segments = kSegments});
    return resolver.Resolve(offset);
  };
  EXPECT_EQ(resolve(Architecture::kX86_64, 0x1100), VirtualAddress{0x4010ff});
  EXPECT_EQ(resolve(Architecture::kArm64, 0x1100), VirtualAddress{0x4010fc});
  EXPECT_EQ(resolve(Architecture::kRiscv64, 0x1100), VirtualAddress{0x4010fe});
  EXPECT_EQ(resolve(Architecture::kArm, 0x1101), VirtualAddress{0x4010fe});
  EXPECT_EQ(resolve(Architecture::kX86_64, 0x1000), AddressResolver::kNowhere);
  EXPECT_EQ(resolve(Architecture::kArm64, 0), AddressResolver::kNowhere);
}

}  // namespace
}  // namespace telesym
