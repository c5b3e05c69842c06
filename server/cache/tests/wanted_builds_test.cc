#include "server/cache/wanted_builds.h"

#include <gtest/gtest.h>
#include <malloc.h>

#include <string>
#include <vector>

#include "absl/strings/str_format.h"

namespace telesym {
namespace {

constexpr absl::Time kStart = absl::FromUnixSeconds(1000);
constexpr size_t kCapacity = WantedBuilds::kCapacity;

ModuleId Id(size_t number) { return *ModuleId::Parse(absl::StrFormat("ab%038x", number)); }

size_t HeapInUse() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

TEST(WantedBuilds, AddsUpEachBuildAndListsTheCostliestFirst) {
  WantedBuilds wanted;
  wanted.Count(Id(1), "old", 3, kStart);
  wanted.Count(Id(2), "", 5, kStart);
  wanted.Count(Id(1), "new", 3, kStart);
  wanted.Count(Id(1), "", 1, kStart + absl::Seconds(9));
  wanted.Count(Id(3), "no addresses", 0, kStart);

  const std::vector<WantedBuilds::Entry> entries = wanted.ByCost();
  ASSERT_EQ(entries.size(), 2);
  EXPECT_EQ(entries[0].id, Id(1));
  EXPECT_EQ(entries[0].addresses, 7);
  EXPECT_EQ(entries[0].name, "new");
  EXPECT_EQ(entries[0].last_time, kStart + absl::Seconds(9));
  EXPECT_EQ(entries[1].id, Id(2));
}

TEST(WantedBuilds, CountsAForgottenBuildFromZero) {
  WantedBuilds wanted;
  wanted.Count(Id(1), "", 3, kStart);
  wanted.Forget(Id(2));
  wanted.Forget(Id(1));
  EXPECT_TRUE(wanted.ByCost().empty());
  wanted.Count(Id(1), "", 2, kStart);
  EXPECT_EQ(wanted.ByCost().at(0).addresses, 2);
}

TEST(WantedBuilds, KeepsTheEndOfALongNameInWholeCharacters) {
  std::string euros;
  for (int i = 0; i < 200; ++i) euros += "€";
  WantedBuilds wanted;
  wanted.Count(Id(1), euros + "/a.so", 2, kStart);
  wanted.Count(Id(2), "caf\xe9.so", 1, kStart);
  EXPECT_EQ(wanted.ByCost().at(0).name, euros.substr(0, size_t{83} * 3) + "/a.so");
  EXPECT_EQ(wanted.ByCost().at(1).name, "caf\uFFFD.so");
}

TEST(WantedBuilds, StopsGrowingUnderAFloodOfIds) {
  const std::string name(100'000, 'x');
  const size_t before = HeapInUse();
  WantedBuilds wanted;
  for (size_t i = 0; i < 6 * WantedBuilds::kMaxClaims; ++i) {
    wanted.Count(Id(i), name, 1, kStart);
    wanted.Claim(Id(i), kStart);
  }
  // Keeping every claim, or every name whole, would take several times this.
  EXPECT_LT(HeapInUse() - before, size_t{24} << 20);
  EXPECT_EQ(wanted.ByCost().size(), kCapacity);
}

TEST(WantedBuilds, AHeavyBuildSurvivesAFloodOfLightOnes) {
  WantedBuilds wanted;
  wanted.Count(Id(0), "", 25, kStart);
  for (size_t i = 1; i <= 20 * kCapacity; ++i) wanted.Count(Id(i), "", 1, kStart);
  EXPECT_EQ(wanted.ByCost().at(0).id, Id(0));
  EXPECT_EQ(wanted.ByCost().at(0).addresses, 25);
}

TEST(WantedBuilds, ASteadyBuildGetsIntoAFullTableAndIsNotOvercounted) {
  WantedBuilds wanted;
  size_t next = 1;
  while (next <= kCapacity) wanted.Count(Id(next++), "", 10, kStart);
  for (int round = 0; round < 100; ++round) {
    wanted.Count(Id(0), "", 1, kStart);
    for (int i = 0; i < 100; ++i) wanted.Count(Id(next++), "", 1, kStart);
  }
  const WantedBuilds::Entry first = wanted.ByCost().at(0);
  EXPECT_EQ(first.id, Id(0));
  EXPECT_LE(first.addresses, 100);
}

TEST(WantedBuilds, AClaimHoldsForItsLifetimeHoweverOftenOthersAsk) {
  const absl::Time end = kStart + WantedBuilds::kClaimLifetime;
  WantedBuilds wanted;
  EXPECT_TRUE(wanted.Claim(Id(1), kStart));
  EXPECT_TRUE(wanted.Claim(Id(2), kStart + absl::Seconds(1)));
  EXPECT_FALSE(wanted.Claim(Id(1), end - absl::Nanoseconds(1)));
  EXPECT_TRUE(wanted.Claim(Id(1), end));
  EXPECT_FALSE(wanted.Claim(Id(1), end));
  EXPECT_FALSE(wanted.Claim(Id(2), end));
}

TEST(WantedBuilds, OnlyANewClaimPushesOutTheOldest) {
  WantedBuilds wanted;
  for (size_t i = 0; i < WantedBuilds::kMaxClaims; ++i) ASSERT_TRUE(wanted.Claim(Id(i), kStart));
  EXPECT_FALSE(wanted.Claim(Id(0), kStart));
  EXPECT_TRUE(wanted.Claim(Id(WantedBuilds::kMaxClaims), kStart));
  EXPECT_FALSE(wanted.Claim(Id(1), kStart));
  EXPECT_TRUE(wanted.Claim(Id(0), kStart));
}

}  // namespace
}  // namespace telesym
