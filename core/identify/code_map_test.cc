// The daemon reads a code map that a worker wrote, so no bytes may lead it astray.

#include "core/identify/code_map.h"

#include <random>
#include <vector>

#include "core/base/mapped_memory.h"
#include "core/identify/scanner.h"
#include "core/identify/vote.h"
#include "gtest/gtest.h"

namespace telesym::identify {
namespace {

class CodeMapTest : public testing::Test {
 protected:
  static Index MapOfThisProgram() {
    const MappedMemory self = MappedMemory::OfFile(File::Open("/proc/self/exe").value()).value();
    const File out = File::InMemory().value();
    EXPECT_TRUE(WriteCodeMap(self.bytes(), out).ok());
    return Index::Open(out).value();
  }

  const Index index_ = MapOfThisProgram();
  const Bytes bytes_ = index_.Attached(Attachment::kCode);
};

TEST_F(CodeMapTest, EveryTruncationIsRefused) {
  ASSERT_TRUE(CodeMap::Open(bytes_));
  for (size_t size = 0; size < bytes_.size(); ++size) {
    ASSERT_FALSE(CodeMap::Open(bytes_.first(size))) << size;
  }
}

TEST_F(CodeMapTest, AForgedMapIsRefusedOrVotedOn) {
  const code_format::Range last = CodeMap::Open(bytes_)->ranges().back();
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): it must repeat.
  int opened = 0;
  for (int round = 0; round < 400; ++round) {
    std::vector<uint8_t> forged(bytes_.begin(), bytes_.end());
    // The header and the ranges in some rounds, and the tables in the others.
    const size_t reach = round % 2 == 0 ? 128 : forged.size();
    for (size_t i = 0; i <= reach / 200; ++i) forged[random() % reach] = random();
    const std::vector<std::vector<Candidate>> modules = {{{"id", &index_, CodeMap::Open(forged)}}};
    opened += modules[0][0].code ? 1 : 0;

    const auto kind = round % 4 < 2 ? AddressKind::kVirtualAddress : AddressKind::kAbsoluteAddress;
    Evidence evidence = {{{}}, {{random() % last.start, kind, std::string(64, 'x')}}};
    for (int i = 0; i < 200; ++i) {
      evidence.stacks[0].push_back({random() % last.start, kind, static_cast<Role>(i % 4), true});
    }
    const auto verdicts = Vote(modules, Ballot::Of(evidence).value(), [] { return false; });
    ASSERT_TRUE(verdicts.ok());
    EXPECT_NE(verdicts->at(0).outcome, Outcome::kOk);
  }
  EXPECT_GT(opened, 50);
  EXPECT_LT(opened, 400);
}

}  // namespace
}  // namespace telesym::identify
