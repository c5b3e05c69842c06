#include "server/store/object_store.h"

#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "gmock/gmock.h"
#include "server/store/temporary_store.h"

namespace telesym {
namespace {

using absl::StatusCode;
using testing::ElementsAre;
using testing::IsEmpty;

class ObjectStoreTest : public testing::Test {
 protected:
  std::vector<std::string> Keys(const std::string& folder, const std::string& after = "",
                                uint64_t limit = ObjectStore::kAll) {
    const std::vector<ObjectInfo> objects = store_->List(folder, after, limit).value();
    std::vector<std::string> keys(objects.size());
    std::ranges::transform(objects, keys.begin(), &ObjectInfo::key);
    return keys;
  }

  void Put(const std::string& key, absl::string_view contents = "") {
    ASSERT_EQ(PutBytes(*store_, key, contents), absl::OkStatus());
  }

  TemporaryStore store_;
};

TEST_F(ObjectStoreTest, ReadsRangesOfWhatWasPut) {
  Put("t/a/b", "old");
  Put("t/a/b", "0123456789");
  EXPECT_EQ(store_->Read("t/a/b", 0, ObjectStore::kAll).value(), "0123456789");
  EXPECT_EQ(store_->Read("t/a/b", 2, 3).value(), "234");
  EXPECT_EQ(store_->Read("t/a/b", 8, 5).value(), "89");
  EXPECT_EQ(store_->Read("t/a/b", 11, 5).value(), "");
  EXPECT_EQ(store_->Read("t/a/c", 0, 5).status().code(), StatusCode::kNotFound);
}

TEST_F(ObjectStoreTest, ExactlyOneRacerWinsPutIfAbsent) {
  std::atomic<int> winners = 0;
  std::atomic<int> winner = -1;
  {
    std::vector<std::jthread> racers(8);
    for (int i = 0; i < 8; ++i) {
      racers[i] = std::jthread([&, i] {
        const absl::Status status = PutBytesIfAbsent(*store_, "t/log/1", absl::StrCat(i));
        if (absl::IsAlreadyExists(status)) return;
        EXPECT_EQ(status, absl::OkStatus());
        ++winners;
        winner = i;
      });
    }
  }
  EXPECT_EQ(winners, 1);
  EXPECT_EQ(store_->Read("t/log/1", 0, 9).value(), absl::StrCat(winner.load()));
}

TEST_F(ObjectStoreTest, ListsInByteOrderAcrossFolders) {
  for (const char* key : {"t/b", "t/a0", "t/a/z", "t/a-x", "t/a/y/1", "u/a"}) Put(key, "abc");
  EXPECT_THAT(Keys("t/"), ElementsAre("t/a-x", "t/a/y/1", "t/a/z", "t/a0", "t/b"));
  EXPECT_THAT(Keys("t/", "t/a/y/1", 2), ElementsAre("t/a/z", "t/a0"));
  EXPECT_THAT(Keys("t/", "t/a/~"), ElementsAre("t/a0", "t/b"));
  EXPECT_THAT(Keys("v/"), IsEmpty());
  const ObjectInfo info = store_->List("u/", "", 1).value().at(0);
  EXPECT_EQ(info.size, 3);
  EXPECT_LT(absl::AbsDuration(absl::Now() - info.modified), absl::Hours(1));
}

TEST_F(ObjectStoreTest, AFetchedFileOutlivesItsDeletion) {
  Put("t/a/b", "kept");
  const File file = store_->Fetch("t/a/b").value();
  EXPECT_EQ(store_->Delete("t/a/b"), absl::OkStatus());
  EXPECT_EQ(store_->Delete("t/a/b"), absl::OkStatus());
  EXPECT_THAT(Keys("t/"), IsEmpty());
  EXPECT_EQ(file.Read(0, 9).value(), "kept");
}

TEST_F(ObjectStoreTest, PutSurvivesDeletesThatPruneItsFolder) {
  const auto churn = [&](const std::string& key) {
    for (int i = 0; i < 200; ++i) {
      Put(key, key);
      EXPECT_EQ(store_->Read(key, 0, 99).value(), key);
      EXPECT_EQ(store_->Delete(key), absl::OkStatus());
    }
  };
  const std::jthread other(churn, "t/a/b/1");
  churn("t/a/b/2");
}

TEST_F(ObjectStoreTest, AVanishedDirectoryIsUnavailableAndNotEmpty) {
  Put("t/a");
  std::filesystem::remove_all(store_.root());
  EXPECT_EQ(store_->Fetch("t/a").status().code(), StatusCode::kUnavailable);
  EXPECT_EQ(store_->List("t/", "", 1).status().code(), StatusCode::kUnavailable);
  EXPECT_EQ(PutBytes(*store_, "t/a", "").code(), StatusCode::kUnavailable);
}

TEST_F(ObjectStoreTest, OpeningRemovesOnlyLongAbandonedWrites) {
  const std::filesystem::path old = store_.root() / ".staging/old";
  const std::filesystem::path recent = store_.root() / ".staging/recent";
  std::ofstream(old).close();
  std::ofstream(recent).close();
  last_write_time(old, last_write_time(old) - std::chrono::hours(25));
  ASSERT_TRUE(OpenDirectoryStore(store_.root()).ok());
  EXPECT_FALSE(exists(old));
  EXPECT_TRUE(exists(recent));
}

}  // namespace
}  // namespace telesym
