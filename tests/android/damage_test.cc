// Converts every prefix and many corruptions of a DEX file, which would take too long through the
// daemon, and checks the parts of an index that no lookup shows.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <zlib.h>

#include <array>
#include <cstring>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "core/convert/convert.h"
#include "core/index/index.h"
#include "core/r8/mapping.h"

namespace telesym {
namespace {

using testing::HasSubstr;

const std::string& Dex() {
  static const std::string dex =
      File::Open("tests/android/classes.dex").value().Read(0, 1 << 20).value();
  return dex;
}

std::string Words(std::initializer_list<uint32_t> words) {
  return {reinterpret_cast<const char*>(words.begin()), words.size() * sizeof(uint32_t)};
}

// One of each layout.
std::array<std::string, 2> Vdexes() {
  const uint32_t size = Dex().size();
  return {absl::StrCat("vdex",
                       absl::string_view("021\0"
                                         "002",
                                         8),
                       Words({1, 0, 0, 0, 7, size + 4, 0, 0, 0}), Dex()),
          absl::StrCat("vdex", absl::string_view("027", 4), Words({2, 0, 36, 4, 1, 40, size, 7}),
                       Dex())};
}

Index IndexOf(absl::string_view text) {
  const std::vector<uint8_t> bytes(text.begin(), text.end());
  const File file = File::InMemory().value();
  EXPECT_EQ(Convert(std::array{NamedBytes{"x", bytes}}, file), absl::OkStatus());
  return Index::Open(file).value();
}

TEST(Dex, EveryTruncationIsRefusedAsOne) {
  for (const std::string& whole : {Dex(), Vdexes()[0], Vdexes()[1]}) {
    EXPECT_EQ(IndexOf(whole).function_count(), 4);
    for (size_t size = 8; size < whole.size(); ++size) {
      const std::vector<uint8_t> cut(whole.begin(), whole.begin() + size);
      EXPECT_THAT(std::string(Inspect(cut).status().message()), HasSubstr("truncated")) << size;
    }
  }
}

TEST(Dex, AChangedByteIsRefusedOrLeavesASoundIndex) {
  std::set<std::string> warnings;
  for (const std::string& whole : {Dex(), Vdexes()[0], Vdexes()[1]}) {
    for (size_t at = 0; at < whole.size(); ++at) {
      for (const uint8_t flip : {0x01, 0x80, 0xff}) {
        std::string text = whole;
        text[at] = static_cast<char>(text[at] ^ flip);
        if (whole == Dex()) {
          const uint32_t checksum = adler32_z(1, AsBytes(text).data() + 12, text.size() - 12);
          std::memcpy(&text[8], &checksum, sizeof checksum);
        }
        if (!Inspect(AsBytes(text)).ok()) continue;
        for (const std::string& warning : IndexOf(text).Warnings()) warnings.insert(warning);
      }
    }
  }
  EXPECT_THAT(warnings, testing::IsSupersetOf({"x: damaged classes left out: 1",
                                               "x: damaged methods left out: 1",
                                               "x: damaged line tables left out: 1"}));
}

TEST(Dex, OnlyAMethodWithNoLineTableHasItsPcForALine) {
  const Index index = IndexOf(Dex());
  std::vector<absl::string_view> marked;
  for (uint32_t i = 0; i < index.function_count(); ++i) {
    if (index.FunctionAt(i).marks == index_format::kLineIsPc)
      marked.push_back(index.LinkageName(i));
  }
  EXPECT_THAT(marked, testing::ElementsAre("La/a;->b()V"));
}

TEST(Mapping, OneThatFailsItsHashLosesTheMembersOfItsLastClass) {
  const Index index = IndexOf(absl::StrCat("# pg_map_hash: SHA-256 ", std::string(64, '1'),
                                           "\nA -> a:\n 1:1:void f():5:5 -> m"
                                           "\nB -> b:\n 1:1:void inlined():7:7 -> m\n"));
  const r8::Mapping mapping = r8::Mapping::Open(index.Attached(Attachment::kMapping)).value();
  EXPECT_EQ(mapping.FindChains(mapping.FindClass("a").value(), "m").size(), 1);
  EXPECT_EQ(mapping.FindChains(mapping.FindClass("b").value(), "m").size(), 0);
}

}  // namespace
}  // namespace telesym
