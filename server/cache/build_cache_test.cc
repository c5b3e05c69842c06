#include "server/cache/build_cache.h"

#include "core/index/builder.h"
#include "gtest/gtest.h"

namespace telesym {
namespace {

using absl::StatusCode;
using Build = std::shared_ptr<const OpenBuild>;

constexpr uint64_t kSmall = BuildCache::kMinCharge;

// Its index is a little over `size` bytes.
Build NewBuild(size_t size = 0) {
  IndexBuilder builder;
  builder.AddWarning(std::string(size, 'x'));
  const File file = File::InMemory().value();
  EXPECT_TRUE(builder.Finish(file).ok());
  return std::make_shared<const OpenBuild>(OpenBuild{"", "", Index::Open(file).value(), {}});
}

class BuildCacheTest : public testing::Test {
 protected:
  BuildCache::Ticket Get(absl::string_view id) {
    return cache_.Get(std::string(id),
                      [this](BuildCache::Done done) { loads_.push_back(std::move(done)); });
  }
  void Forget(absl::string_view id) { cache_.Forget(std::string(id)); }

  void FinishLoad(const BuildOrError& result) {
    ASSERT_FALSE(loads_.empty());
    loads_.front()(result);
    loads_.pop_front();
  }

  void Load(absl::string_view id, const BuildOrError& result) {
    Get(id);
    FinishLoad(result);
  }

  // Leaves no load behind.
  bool IsCached(absl::string_view id) {
    if (Get(id).build) return true;
    FinishLoad(absl::UnavailableError(""));
    return false;
  }

  absl::Time now_ = absl::FromUnixSeconds(1'000'000);
  std::deque<BuildCache::Done> loads_;
  BuildCache cache_{4 * kSmall, [this] { return now_; }};
};

TEST_F(BuildCacheTest, ConcurrentMissesShareOneLoad) {
  std::vector<BuildCache::Ticket> tickets(100);
  for (BuildCache::Ticket& ticket : tickets) ticket = Get("aa");
  EXPECT_EQ(loads_.size(), 1);
  const Build build = NewBuild();
  FinishLoad(build);
  for (const BuildCache::Ticket& ticket : tickets) EXPECT_EQ(*ticket.load.get(), build);
  EXPECT_EQ(Get("aa").build, build);
  EXPECT_TRUE(loads_.empty());
}

TEST_F(BuildCacheTest, EvictsTheLeastRecentlyUsedByBytes) {
  for (const char* id : {"aa", "bb", "cc", "dd"}) Load(id, NewBuild());
  Get("aa");
  Load("ee", NewBuild(kSmall + 1000));
  EXPECT_LE(cache_.charged(), 4 * kSmall);
  for (const char* id : {"aa", "dd", "ee"}) EXPECT_TRUE(IsCached(id)) << id;
  for (const char* id : {"bb", "cc"}) EXPECT_FALSE(IsCached(id)) << id;
}

TEST_F(BuildCacheTest, ABuildInUseSurvivesEvictionAndIsThenClosed) {
  Load("aa", NewBuild(10));
  Build in_use = Get("aa").build;
  const std::weak_ptr<const OpenBuild> watch = in_use;
  Load("bb", NewBuild(10 * kSmall));
  EXPECT_TRUE(IsCached("bb"));
  EXPECT_FALSE(IsCached("aa"));
  EXPECT_EQ(in_use->index.Warnings().at(0), "xxxxxxxxxx");
  in_use.reset();
  EXPECT_TRUE(watch.expired());
}

TEST_F(BuildCacheTest, ABuildUnderTwoIdsIsChargedOnce) {
  const Build build = NewBuild();
  Load("aa", build);
  Load("aa00", build);
  EXPECT_EQ(cache_.charged(), kSmall);
  Forget("aa");
  EXPECT_EQ(cache_.charged(), kSmall);
  Forget("aa00");
  EXPECT_EQ(cache_.charged(), 0);
}

TEST_F(BuildCacheTest, NotFoundIsRememberedBrieflyOrUntilForgotten) {
  Load("aa", absl::NotFoundError(""));
  EXPECT_EQ(Get("aa").load.get().status().code(), StatusCode::kNotFound);
  EXPECT_TRUE(loads_.empty());
  now_ += BuildCache::kErrorLifetime;
  Load("aa", absl::NotFoundError(""));
  Forget("aa");
  Load("aa", NewBuild());
  EXPECT_TRUE(IsCached("aa"));
}

TEST_F(BuildCacheTest, AFaultOfTheStoreIsNotRemembered) {
  const BuildCache::Ticket ticket = Get("aa");
  FinishLoad(absl::UnavailableError(""));
  EXPECT_EQ(ticket.load.get().status().code(), StatusCode::kUnavailable);
  Get("aa");
  EXPECT_EQ(loads_.size(), 1);
}

TEST_F(BuildCacheTest, ALoadThatBeganBeforeAnUploadIsNotKept) {
  Get("aa");
  Forget("aa");
  const BuildCache::Ticket after = Get("aa");
  FinishLoad(NewBuild());
  EXPECT_EQ(Get("aa").build, nullptr);
  const Build richer = NewBuild();
  FinishLoad(richer);
  EXPECT_EQ(*after.load.get(), richer);
  EXPECT_EQ(Get("aa").build, richer);
}

TEST_F(BuildCacheTest, ABuildInUseIsCheckedInTheBackground) {
  const Build old = NewBuild();
  Load("aa", old);
  now_ += BuildCache::kRefreshAfter;
  const BuildCache::Ticket ticket = Get("aa");
  EXPECT_EQ(ticket.build, old);
  EXPECT_FALSE(ticket.load.valid());
  const Build richer = NewBuild();
  FinishLoad(richer);
  EXPECT_EQ(Get("aa").build, richer);
  EXPECT_EQ(cache_.charged(), kSmall);
}

TEST_F(BuildCacheTest, AnIdleBuildIsCheckedBeforeUse) {
  Load("aa", NewBuild());
  now_ += BuildCache::kStaleAfter;
  const BuildCache::Ticket ticket = Get("aa");
  FinishLoad(absl::NotFoundError("deleted elsewhere"));
  EXPECT_EQ(ticket.load.get().status().code(), StatusCode::kNotFound);
  EXPECT_EQ(Get("aa").build, nullptr);
  EXPECT_EQ(cache_.charged(), 0);
}

TEST_F(BuildCacheTest, ACachedBuildAnswersWhileTheStoreIsDown) {
  const Build build = NewBuild();
  Load("aa", build);
  now_ += BuildCache::kStaleAfter;
  const BuildCache::Ticket ticket = Get("aa");
  FinishLoad(absl::UnavailableError(""));
  EXPECT_EQ(*ticket.load.get(), build);
  EXPECT_FALSE(Get("aa").load.valid());
}

}  // namespace
}  // namespace telesym
