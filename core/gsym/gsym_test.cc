// Damages a small Gsym file and a small index at every byte.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <xxhash.h>

#include <cstring>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/gsym/reader.h"
#include "core/gsym/writer.h"
#include "core/index/find.h"

namespace telesym::gsym {
namespace {

using testing::AnyOf;
using testing::ElementsAre;

std::string Finish(IndexBuilder& builder) {
  const File file = File::InMemory().value();
  EXPECT_EQ(builder.Finish(file), absl::OkStatus());
  return file.Read(0, file.Size().value()).value();
}

absl::StatusOr<Index> Open(absl::string_view bytes) {
  return Index::Open(File::InMemory(bytes).value());
}

std::string SmallIndex() {
  IndexBuilder builder;
  const uint32_t file = builder.AddFile("/src/a.c");
  const uint32_t outer = builder.BeginFunction(builder.AddName("outer", "", 0), {16, 400}).value();
  const uint32_t inner = builder.AddInlinedScope(builder.AddName("inner", "", 0), outer, {});
  builder.AddRow(16, outer, {file, 900, 0});
  builder.AddRow(20, inner, {file, 3, 0});
  builder.AddRow(300, outer, {});
  builder.AddSymbol({"last", {400, 410}});
  return Finish(builder);
}

std::vector<std::string> Describe(const Index& index) {
  const std::vector addresses = {VirtualAddress{16}, VirtualAddress{299}, VirtualAddress{300},
                                 VirtualAddress{400}};
  std::vector<Location> locations(addresses.size());
  index.Lookup(addresses, locations);
  std::vector<std::string> answers;
  for (const Location& location : locations) {
    std::string& text = answers.emplace_back();
    index.ForEachFrame(location, [&](uint32_t function, SourcePosition position) {
      absl::StrAppend(&text, index.LinkageName(function), "@", index.FilePath(position.file()), ":",
                      position.line(), " ");
    });
  }
  return answers;
}

struct Imported {
  std::vector<std::string> answers;
  bool warned;
};

// The bytes are copied to a block of their own size, where a sanitizer sees a read past them.
std::optional<Imported> Import(absl::string_view text) {
  const std::vector<uint8_t> bytes(text.begin(), text.end());
  const absl::StatusOr<GsymFile> file = GsymFile::Open(bytes);
  if (!file.ok()) return std::nullopt;
  IndexBuilder builder;
  const bool warned = !AddFunctions(*file, /*has_binary=*/false, builder).empty();
  return Imported{Describe(Open(Finish(builder)).value()), warned};
}

std::string SmallGsym() { return Write(Open(SmallIndex()).value(), "uuid").value(); }

TEST(Gsym, UnknownPositionsAndLongStepsSurviveARoundTrip) {
  EXPECT_THAT(
      Import(SmallGsym()).value().answers,
      ElementsAre("outer@/src/a.c:900 ", "inner@/src/a.c:3 outer@:0 ", "outer@:0 ", "last@:0 "));
}

TEST(Gsym, EveryTruncationIsRefusedOrWarnedOfAndGivesNoWrongAnswer) {
  const std::string whole = SmallGsym();
  const std::vector<std::string> right = Import(whole).value().answers;
  for (size_t size = 0; size < whole.size(); ++size) {
    const std::optional<Imported> cut = Import(whole.substr(0, size));
    if (!cut) continue;
    EXPECT_TRUE(cut->warned) << size;
    for (size_t i = 0; i < right.size(); ++i) EXPECT_THAT(cut->answers[i], AnyOf("", right[i]));
  }
}

TEST(Gsym, EveryChangedByteIsRefusedOrConverted) {
  const std::string whole = SmallGsym();
  size_t converted = 0;
  for (size_t i = 0; i < whole.size(); ++i) {
    for (const char byte : {'\x00', '\x01', '\x7f', '\xff'}) {
      std::string changed = whole;
      changed[i] = byte;
      converted += Import(changed).has_value() ? 1 : 0;
    }
  }
  EXPECT_GT(converted, whole.size());
}

TEST(Gsym, AForgedIndexIsSearchedAndWrittenWithinBounds) {
  const std::string whole = SmallIndex();
  size_t written = 0;
  for (size_t i = index_format::kChecksummedFrom; i < whole.size(); ++i) {
    for (const char byte : {'\x00', '\x01', '\x7f', '\xff'}) {
      std::string forged = whole;
      forged[i] = byte;
      const absl::string_view summed =
          absl::string_view(forged).substr(index_format::kChecksummedFrom);
      const uint64_t checksum = XXH3_64bits(summed.data(), summed.size());
      std::memcpy(&forged[offsetof(index_format::Header, checksum)], &checksum, sizeof checksum);
      const absl::StatusOr<Index> index = Open(forged);
      if (!index.ok()) continue;
      ASSERT_LE(FindFunctions(*index, "outer", 1).size(), 1U);
      const absl::StatusOr<std::string> gsym = Write(*index, "");
      if (!gsym.ok()) continue;
      ++written;
      ASSERT_LT(gsym->size(), 2 * whole.size());
      ASSERT_EQ(GsymFile::Open(AsBytes(*gsym)).status(), absl::OkStatus()) << i;
    }
  }
  EXPECT_GT(written, whole.size());
}

TEST(Gsym, AnIndexThatWouldGrowAHundredfoldIsRefused) {
  IndexBuilder builder;
  const IndexBuilder::NameId name = builder.AddName("f", "", 0);
  const uint32_t root = builder.BeginFunction(name, {0, 100'000}).value();
  uint32_t deepest = root;
  for (int i = 1; i < kMaxInlineDepth; ++i) deepest = builder.AddInlinedScope(name, deepest, {});
  for (uint64_t i = 0; i < 100'000; ++i) builder.AddRow(i, i % 2 == 0 ? root : deepest, {});
  EXPECT_TRUE(absl::IsFailedPrecondition(Write(Open(Finish(builder)).value(), "").status()));
}

}  // namespace
}  // namespace telesym::gsym
