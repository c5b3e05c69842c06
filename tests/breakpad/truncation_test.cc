// Converts every prefix of a Breakpad file, which would take too long through the daemon.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <string>

#include "absl/strings/str_cat.h"
#include "core/convert/convert.h"
#include "core/index/index.h"

namespace telesym {
namespace {

using testing::AnyOf;

constexpr absl::string_view kText = R"(MODULE Linux x86_64 33221100554477668899AABBCCDDEEFF0 demo
INFO CODE_ID 00112233445566778899AABBCCDDEEFF01020304
FILE 1 main.cc
FILE 12 util.h
INLINE_ORIGIN 1 other
INLINE_ORIGIN 10 twice
FUNC 1000 40 0 run
INLINE 0 11 1 10 1010 10 1030 10
1000 10 10 1
1010 10 20 12
1030 10 21 12
PUBLIC 1060 0 assembly
)";

// Outermost first.
std::string FramesAt(const Index& index, uint64_t address) {
  std::array<Location, 1> location;
  index.Lookup(std::array{VirtualAddress{address}}, location);
  std::string text;
  index.ForEachFrame(location[0], [&](uint32_t function, SourcePosition position) {
    text = absl::StrCat(index.LinkageName(function), "@", index.FilePath(position.file()), ":",
                        position.line(), " ", text);
  });
  return text;
}

TEST(Breakpad, NoTruncationGivesAWrongIdOrFrame) {
  std::string last;
  for (size_t size = 0; size <= kText.size(); ++size) {
    SCOPED_TRACE(size);
    const Bytes bytes = AsBytes(kText.substr(0, size));
    const absl::StatusOr<FileFacts> facts = Inspect(bytes);
    if (!facts.ok()) continue;
    EXPECT_THAT(facts->id(),
                AnyOf("00112233445566778899aabbccddeeff01020304", testing::StartsWith("sha256:")));
    const File file = File::InMemory().value();
    ASSERT_EQ(Convert(std::array{NamedBytes{"demo.sym", bytes}}, file), absl::OkStatus());
    const Index index = Index::Open(file).value();
    EXPECT_THAT(FramesAt(index, 0x1000), AnyOf("", "run@:0 ", "run@main.cc:10 "));
    EXPECT_THAT(FramesAt(index, 0x1060), AnyOf("", "assembly@:0 "));
    last = FramesAt(index, 0x1030);
    EXPECT_THAT(
        last, AnyOf("", "run@:0 ", "run@main.cc:11 twice@:0 ", "run@main.cc:11 twice@util.h:21 "));
  }
  EXPECT_EQ(last, "run@main.cc:11 twice@util.h:21 ");
}

}  // namespace
}  // namespace telesym
