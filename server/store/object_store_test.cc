#include "server/store/object_store.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "gmock/gmock.h"
#include "server/store/open_store.h"
#include "server/store/temporary_store.h"

namespace telesym {
namespace {

using absl::StatusCode;
using testing::ElementsAre;
using testing::IsEmpty;

// Starts one MinIO for all the tests, and points the AWS variables at it.
void NeedMinio() {
  static const std::unique_ptr<FILE, int (*)(FILE*)> minio = [] {
    for (const char* name : {"AWS_ENDPOINT_URL_S3", "AWS_SESSION_TOKEN", "AWS_REGION"}) {
      unsetenv(name);
    }
    setenv("AWS_CONFIG_FILE", "/dev/null", 1);
    FILE* output = popen("/usr/bin/python3 -B -m tests.support.minio", "re");  // NOLINT
    for (char line[256]; fgets(line, sizeof line, output) != nullptr && line[0] != '\n';) {
      const std::pair<std::string, std::string> variable =
          absl::StrSplit(line, absl::ByAnyChar("=\n"));
      setenv(variable.first.c_str(), variable.second.c_str(), 1);
    }
    return std::unique_ptr<FILE, int (*)(FILE*)>(output, pclose);
  }();
}

std::string Contents(const File& file) { return file.Read(0, ObjectStore::kAll).value(); }

class ObjectStoreTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    options_.location = folder_.root();
    if (GetParam() == "S3") {
      if (getenv("MINIO") == nullptr) GTEST_SKIP() << "the variable MINIO does not name MinIO";
      NeedMinio();
      // Each of these characters must be escaped just as the server expects, or the signature
      // fails.
      options_.location = "s3://telesym/a b+c=d&é~%2F/" + folder_.root().filename().string();
      options_.s3.timeout = absl::Minutes(1);
    }
    store_ = Open("cache");
  }

  // As another daemon would.
  std::unique_ptr<ObjectStore> Open(const char* cache) {
    options_.disk_cache = folder_.root() / ".caches" / cache;
    return OpenStore(options_).value();
  }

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

  TemporaryStore folder_;
  StoreOptions options_;
  std::unique_ptr<ObjectStore> store_;
};

INSTANTIATE_TEST_SUITE_P(BackEnds, ObjectStoreTest, testing::Values("Directory", "S3"),
                         [](const auto& info) { return info.param; });

TEST_P(ObjectStoreTest, ReadsRangesOfWhatWasPut) {
  Put("t/a/b", "old");
  Put("t/a/b", "0123456789");
  EXPECT_EQ(store_->Read("t/a/b", 0, ObjectStore::kAll).value(), "0123456789");
  EXPECT_EQ(store_->Read("t/a/b", 2, 3).value(), "234");
  EXPECT_EQ(store_->Read("t/a/b", 8, 5).value(), "89");
  EXPECT_EQ(store_->Read("t/a/b", 11, 5).value(), "");
  EXPECT_EQ(store_->Read("t/a/b", 10, 5).value(), "");
  EXPECT_EQ(store_->Read("t/a/b", 2, 0).value(), "");
  EXPECT_EQ(store_->Read("t/a/b", 7, ObjectStore::kAll).value(), "789");
  EXPECT_EQ(store_->Read("t/a/b", ObjectStore::kAll, ObjectStore::kAll).value(), "");
  EXPECT_EQ(store_->Read("t/a/c", 0, 5).status().code(), StatusCode::kNotFound);
  EXPECT_EQ(store_->Fetch("t/a/c").status().code(), StatusCode::kNotFound);
}

TEST_P(ObjectStoreTest, ExactlyOneRacerWinsPutIfAbsent) {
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

TEST_P(ObjectStoreTest, ListsInByteOrderAcrossFolders) {
  for (const char* key : {"t/b", "t/a0", "t/a/z", "t/a-x", "t/a/y/1", "u/a"}) Put(key, "abc");
  EXPECT_THAT(Keys("t/"), ElementsAre("t/a-x", "t/a/y/1", "t/a/z", "t/a0", "t/b"));
  EXPECT_THAT(Keys("t/", "t/a/y/1", 2), ElementsAre("t/a/z", "t/a0"));
  EXPECT_THAT(Keys("t/", "t/a/~"), ElementsAre("t/a0", "t/b"));
  EXPECT_THAT(Keys("u/", "t/b"), ElementsAre("u/a"));
  EXPECT_THAT(Keys("t/", "u/a"), IsEmpty());
  EXPECT_THAT(Keys("t/", "", 0), IsEmpty());
  EXPECT_THAT(Keys("", "", 2), ElementsAre("t/a-x", "t/a/y/1"));
  EXPECT_THAT(Keys("v/"), IsEmpty());
  const ObjectInfo info = store_->List("u/", "", 1).value().at(0);
  EXPECT_EQ(info.size, 3);
  EXPECT_LT(absl::AbsDuration(absl::Now() - info.modified), absl::Hours(1));
}

TEST_P(ObjectStoreTest, AFetchedFileOutlivesItsDeletion) {
  Put("t/a/b", "kept");
  const File file = store_->Fetch("t/a/b").value();
  EXPECT_EQ(store_->Delete("t/a/b"), absl::OkStatus());
  EXPECT_EQ(store_->Delete("t/a/b"), absl::OkStatus());
  EXPECT_THAT(Keys("t/"), IsEmpty());
  EXPECT_EQ(file.Read(0, 9).value(), "kept");
}

TEST_P(ObjectStoreTest, PutSurvivesDeletesThatPruneItsFolder) {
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

TEST_P(ObjectStoreTest, AnObjectMayBeEmptyOrLookLikeAnError) {
  for (const std::string contents : {"", "<Error><Code>NoSuchKey</Code></Error>"}) {
    Put("t/a", contents);
    EXPECT_EQ(store_->Read("t/a", 0, 99).value(), contents);
    EXPECT_EQ(Contents(store_->Fetch("t/a").value()), contents);
  }
}

TEST_P(ObjectStoreTest, PutIfAbsentRefusesEvenTheSameBytes) {
  EXPECT_EQ(PutBytesIfAbsent(*store_, "t/a", "same"), absl::OkStatus());
  EXPECT_EQ(PutBytesIfAbsent(*store_, "t/a", "same").code(), StatusCode::kAlreadyExists);
}

TEST_P(ObjectStoreTest, ListsMoreThanAPage) {
  std::vector<std::string> keys(1010);
  for (size_t i = 0; i < keys.size(); ++i) keys[i] = absl::StrCat("t/", 1000 + i);
  {
    std::vector<std::jthread> writers(8);
    for (size_t first = 0; first < writers.size(); ++first) {
      writers[first] = std::jthread([&, first] {
        for (size_t i = first; i < keys.size(); i += 8) Put(keys[i]);
      });
    }
  }
  EXPECT_EQ(Keys("t/"), keys);
  EXPECT_EQ(Keys("t/", keys[1], 1005), std::vector(keys.begin() + 2, keys.begin() + 1007));
}

TEST_P(ObjectStoreTest, ALargeObjectComesBackWhole) {
  std::string contents((33 << 20) + 1, 0);
  std::ranges::generate(contents, std::minstd_rand(1));  // NOLINT: the bytes only have to vary.
  const File scratch = store_->CreateScratch().value();
  ASSERT_EQ(scratch.Write(AsBytes(contents)), absl::OkStatus());
  ASSERT_EQ(store_->Put("t/blobs/a", scratch), absl::OkStatus());
  EXPECT_TRUE(Contents(store_->Fetch("t/blobs/a").value()) == contents);
  EXPECT_TRUE(Contents(Open("other")->Fetch("t/blobs/a").value()) == contents);
  EXPECT_EQ(store_->Read("t/blobs/a", (16 << 20) - 4, 8).value(),
            contents.substr((16 << 20) - 4, 8));
}

TEST_P(ObjectStoreTest, FetchSeesWhatAnotherDaemonDid) {
  for (const char* cache : {"cache", "other"}) {
    const std::unique_ptr<ObjectStore> other = Open(cache);
    Put("t/indexes/a", "damaged");
    const File old = store_->Fetch("t/indexes/a").value();
    ASSERT_EQ(PutBytes(*other, "t/indexes/a", "mended!"), absl::OkStatus());
    EXPECT_EQ(Contents(store_->Fetch("t/indexes/a").value()), "mended!");
    EXPECT_EQ(Contents(old), "damaged");
    ASSERT_EQ(other->Delete("t/indexes/a"), absl::OkStatus());
    EXPECT_EQ(store_->Fetch("t/indexes/a").status().code(), StatusCode::kNotFound);
  }
}

// Workers are handed these descriptors.
TEST_P(ObjectStoreTest, AFetchedFileIsReadOnly) {
  Put("t/a", "bytes");
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(fcntl(store_->Fetch("t/a").value().fd(), F_GETFL) & O_ACCMODE, O_RDONLY);
  }
}

TEST(DirectoryStoreTest, AVanishedDirectoryIsUnavailableAndNotEmpty) {
  const TemporaryStore store;
  ASSERT_EQ(PutBytes(*store, "t/a", ""), absl::OkStatus());
  std::filesystem::remove_all(store.root());
  EXPECT_EQ(store->Fetch("t/a").status().code(), StatusCode::kUnavailable);
  EXPECT_EQ(store->List("t/", "", 1).status().code(), StatusCode::kUnavailable);
  EXPECT_EQ(PutBytes(*store, "t/a", "").code(), StatusCode::kUnavailable);
}

TEST(DirectoryStoreTest, OpeningRemovesOnlyLongAbandonedWrites) {
  const TemporaryStore store;
  const std::filesystem::path old = store.root() / ".staging/old";
  const std::filesystem::path recent = store.root() / ".staging/recent";
  std::ofstream(old).close();
  std::ofstream(recent).close();
  last_write_time(old, last_write_time(old) - std::chrono::hours(25));
  ASSERT_TRUE(OpenDirectoryStore(store.root()).ok());
  EXPECT_FALSE(exists(old));
  EXPECT_TRUE(exists(recent));
}

}  // namespace
}  // namespace telesym
