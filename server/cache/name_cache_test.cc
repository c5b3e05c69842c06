#include "server/cache/name_cache.h"

#include <deque>

#include "gtest/gtest.h"

namespace telesym {
namespace {

class NameCacheTest : public testing::Test {
 protected:
  void FinishLoad(size_t builds) {
    ASSERT_FALSE(loads_.empty());
    const NamedBuilds::Build build = {ModuleId::Parse("aa").value(), ""};
    loads_.front()(NamedBuilds{std::vector(builds, build)});
    loads_.pop_front();
  }

  absl::Time now_ = absl::FromUnixSeconds(1'000'000);
  std::deque<NameCache::Done> loads_;
  NameCache cache_{
      [this](const std::string&, NameCache::Done done) { loads_.push_back(std::move(done)); },
      [this] { return now_; }};
};

TEST_F(NameCacheTest, AWarmCallReadsNothingAndAnOldListIsNotTrusted) {
  const NameCache::Ticket first = cache_.Get("a");
  cache_.Get("a");
  FinishLoad(1);
  EXPECT_EQ(cache_.Get("a").known, first.load.get().value());
  EXPECT_TRUE(loads_.empty());

  now_ += BuildCache::kRefreshAfter;
  EXPECT_FALSE(cache_.Get("a").load.valid());
  FinishLoad(2);
  EXPECT_EQ(cache_.Get("a").known->builds.size(), 2);

  now_ += BuildCache::kStaleAfter;
  const NameCache::Ticket late = cache_.Get("a");
  ASSERT_TRUE(late.load.valid());
  FinishLoad(3);
  EXPECT_EQ(late.load.get().value()->builds.size(), 3);
}

TEST_F(NameCacheTest, ALoadThatBeganBeforeAChangeIsNotKept) {
  cache_.Get("a");
  cache_.Forget("a");
  FinishLoad(1);
  EXPECT_EQ(cache_.Get("a").known, nullptr);
}

TEST_F(NameCacheTest, AnErrorIsNotRemembered) {
  const NameCache::Ticket ticket = cache_.Get("a");
  loads_.front()(absl::UnavailableError(""));
  EXPECT_TRUE(absl::IsUnavailable(ticket.load.get().status()));
  cache_.Get("a");
  EXPECT_EQ(loads_.size(), 2);
}

TEST_F(NameCacheTest, StaysWithinItsCapacity) {
  for (const char* name : {"a", "b"}) {
    cache_.Get(name);
    FinishLoad(NameCache::kCapacity);
  }
  EXPECT_EQ(cache_.Get("a").known, nullptr);
  EXPECT_NE(cache_.Get("b").known, nullptr);
}

}  // namespace
}  // namespace telesym
