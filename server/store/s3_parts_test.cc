// The parts of the S3 store that need no server.

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "server/store/aws_profile.h"
#include "server/store/disk_cache.h"
#include "server/store/s3_location.h"

namespace telesym {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using Rank = DiskCache::Rank;

class FolderTest : public testing::Test {
 protected:
  FolderTest() {
    std::string pattern = testing::TempDir() + "/folder-XXXXXX";
    root_ = mkdtemp(pattern.data());
  }
  ~FolderTest() override { fs::remove_all(root_); }

  fs::path root_;
};

class DiskCacheTest : public FolderTest {
 protected:
  // With its folder, a copy is charged a tenth of the capacity.
  static constexpr uint64_t kSize = 96 << 10;
  static constexpr uint64_t kCapacity = 1000 << 10;

  static std::string Contents(const std::string& name, uint64_t size = kSize) {
    return name + std::string(size - name.size(), '.');
  }

  static void Add(DiskCache& cache, const std::string& name, Rank rank, uint64_t size = kSize) {
    const absl::StatusOr<File> file = cache.Add({name, rank}, [&](const File& out) {
      EXPECT_EQ(out.Write(AsBytes(Contents(name, size))), absl::OkStatus());
      return "\"v-1\"";
    });
    // Only the emptying of the folder, just then, makes it fail.
    if (file.ok()) {
      EXPECT_EQ(file->Read(0, size).value(), Contents(name, size));
    }
  }

  // Those of the one-letter names that have a copy.
  std::string Held(const std::string& names, Rank rank) const {
    std::string held;
    for (const char name : names) {
      if (cache_->Find({{name}, rank})) held += name;
    }
    return held;
  }

  std::vector<fs::path> Files() const {
    std::vector<fs::path> files;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root_)) {
      if (entry.is_regular_file()) files.push_back(entry);
    }
    return files;
  }

  std::unique_ptr<DiskCache> cache_ = DiskCache::Open(root_, kCapacity).value();
};

TEST_F(DiskCacheTest, EvictsTheLeastRecentlyUsedEvenAfterARestart) {
  for (const char name : std::string("abcdefghij")) Add(*cache_, {name}, Rank::kHigh);
  EXPECT_EQ(cache_->Find({"a", Rank::kHigh})->version, "\"v-1\"");
  cache_ = DiskCache::Open(root_, kCapacity).value();
  Add(*cache_, "k", Rank::kHigh);
  EXPECT_EQ(Held("abcdefghijk", Rank::kHigh), "adefghijk");
  cache_ = DiskCache::Open(root_, kCapacity / 4).value();
  EXPECT_EQ(Held("abcdefghijk", Rank::kHigh), "jk");
}

TEST_F(DiskCacheTest, LowRankNeverPushesOutHighRank) {
  for (const char name : std::string("abcdefg")) Add(*cache_, {name}, Rank::kHigh);
  for (const char name : std::string("stuvwxyz")) Add(*cache_, {name}, Rank::kLow);
  Add(*cache_, "r", Rank::kLow, 4 * kSize);
  EXPECT_EQ(Held("abcdefg", Rank::kHigh), "abcdefg");
  EXPECT_EQ(Held("rstuvwxyz", Rank::kLow), "yz");
  for (const char name : std::string("hij")) Add(*cache_, {name}, Rank::kHigh);
  EXPECT_EQ(Held("abcdefghij", Rank::kHigh), "abcdefghij");
  EXPECT_EQ(Held("yz", Rank::kLow), "");
}

TEST_F(DiskCacheTest, WhatIsTooLargeIsServedAndNotKept) {
  Add(*cache_, "a", Rank::kHigh);
  Add(*cache_, "b", Rank::kHigh, 2 * kCapacity);
  EXPECT_EQ(Held("ab", Rank::kHigh), "a");
  EXPECT_EQ(Files().size(), 1);
}

TEST_F(DiskCacheTest, ADamagedCopyIsDropped) {
  for (const uint64_t size : {uint64_t{0}, kSize - 1, kSize + 1}) {
    Add(*cache_, "a", Rank::kLow);
    fs::resize_file(Files().at(0), size);
    EXPECT_EQ(Held("a", Rank::kLow), "");
    EXPECT_EQ(Files().size(), 0);
  }
}

TEST_F(DiskCacheTest, TwoUsersShareAFolderThatIsEmptiedUnderThem) {
  const std::unique_ptr<DiskCache> other = DiskCache::Open(root_, kCapacity).value();
  const auto churn = [&](DiskCache* cache, bool empty) {
    for (int i = 0; i < 300; ++i) {
      Add(*cache, absl::StrCat(i % 20), Rank::kHigh);
      const std::string name = absl::StrCat(i * 7 % 20);
      if (const auto copy = cache->Find({name, Rank::kHigh})) {
        EXPECT_EQ(copy->file.Read(0, kSize).value(), Contents(name));
      }
      std::error_code busy;
      if (empty && i % 50 == 0) fs::remove_all(root_, busy);
    }
  };
  {
    const std::jthread thread(churn, other.get(), true);
    churn(cache_.get(), false);
  }
  Add(*cache_, "a", Rank::kHigh);
  EXPECT_EQ(Held("a", Rank::kHigh), "a");
  EXPECT_LE(Files().size(), 10);
}

TEST_F(DiskCacheTest, RemovesAbandonedDownloadsAndNothingOfAnothers) {
  fs::create_directories(root_ / "copies/photos");
  for (const char* name : {"staging/telesym-old", "staging/notes", "copies/photos/1"}) {
    std::ofstream(root_ / name) << "text";
    fs::last_write_time(root_ / name, fs::last_write_time(root_ / name) - std::chrono::hours(2));
  }
  std::ofstream(root_ / "staging/telesym-new") << "text";
  ASSERT_TRUE(DiskCache::Open(root_, 0).ok());
  EXPECT_FALSE(fs::exists(root_ / "staging/telesym-old"));
  EXPECT_EQ(Files().size(), 3);
}

class AwsTest : public FolderTest {
 protected:
  AwsTest() {
    clearenv();
    setenv("HOME", root_.c_str(), 1);
    fs::create_directory(root_ / ".aws");
  }

  void Write(const char* name, const std::string& text) {
    std::ofstream(root_ / ".aws" / name, std::ios::binary) << text;
  }

  // The three values, or the error.
  static std::string Credentials() {
    const auto source = AwsCredentialSource::Open();
    if (!source.ok()) return std::string(source.status().message());
    const AwsCredentials found = (*source)->Current();
    return absl::StrCat(found.access_key, " ", found.secret_key, " ", found.session_token);
  }

  // Only works out the URL: nothing is contacted.
  static std::string Where(const char* url, const S3Options& options = {}) {
    const absl::StatusOr<S3Location> found = LocateS3(url, options);
    if (!found.ok()) return std::string(found.status().message());
    return absl::StrCat(found->bucket_url, "/", found->prefix, " ", found->region);
  }
};

TEST_F(AwsTest, ReadsCredentialsHoweverTheyWereSaved) {
  const std::string token = std::string(2000, 't') + "==";
  const std::string clean = absl::StrCat(
      "[default]\naws_access_key_id = KEY\naws_secret_access_key = a/b+c#d\naws_session_token = ",
      token, "\n[other]\naws_access_key_id = NO\n");
  std::string utf16 = "\xff\xfe";
  for (const char c : clean) utf16 += {c, '\0'};
  for (const std::string& text : {
           clean,
           utf16,
           "\xef\xbb\xbf" + clean,
           "My keys\n\n# Made today\n" + clean,
           absl::StrReplaceAll(clean, {{"\n", "\r\n"}}),
           absl::StrReplaceAll(clean, {{"\n", "\r"}}),
           absl::StrReplaceAll(clean, {{" ", "\u00a0"}}),
           absl::StrReplaceAll(clean, {{"\n", " \t\n\n  "}}),
           absl::StrReplaceAll(clean, {{"\n", " ; a note\n"}}),
           absl::StrReplaceAll(clean, {{" = ", "="}, {"aws_access_key_id", "AWS_ACCESS_KEY_ID"}}),
           absl::StrReplaceAll(clean, {{"KEY", "\"KEY\""}, {"[default]", "[ profile default ]"}}),
       }) {
    Write("credentials", text);
    EXPECT_EQ(Credentials(), "KEY a/b+c#d " + token) << text.substr(0, 100);
  }
}

TEST_F(AwsTest, VariablesComeBeforeTheChosenProfile) {
  const std::string profile(80, 'p');
  Write("credentials", "[" + profile + "]\naws_access_key_id=A\naws_secret_access_key=B");
  EXPECT_THAT(Credentials(), HasSubstr("no section [default]"));
  setenv("AWS_PROFILE", profile.c_str(), 1);
  EXPECT_EQ(Credentials(), "A B ");
  setenv("AWS_ACCESS_KEY_ID", "C", 1);
  EXPECT_THAT(Credentials(), HasSubstr("AWS_SECRET_ACCESS_KEY are needed"));
  setenv("AWS_SECRET_ACCESS_KEY", "D\n", 1);
  setenv("AWS_SESSION_TOKEN", "E", 1);
  EXPECT_EQ(Credentials(), "C D E");
}

TEST_F(AwsTest, ErrorsNameTheCauseAndNoSecret) {
  EXPECT_THAT(Credentials(), HasSubstr("S3 needs credentials"));
  Write("credentials", "[default]\naws_access_key_id=A\naws_secret_access_key=hush\nhush\n");
  EXPECT_THAT(Credentials(), AllOf(HasSubstr("credentials: line 4"), Not(HasSubstr("hush"))));
  Write("credentials", "[default]\naws_secret_access_key=hush\n");
  EXPECT_THAT(Credentials(), AllOf(HasSubstr("in [default]"), Not(HasSubstr("hush"))));
  EXPECT_THAT(Where("s3://me:hush@bucket"), AllOf(HasSubstr("BUCKET"), Not(HasSubstr("hush"))));
  S3Options options;
  options.endpoint = "http://me:hush@localhost";
  EXPECT_THAT(Where("s3://bucket", options), AllOf(HasSubstr("no user"), Not(HasSubstr("hush"))));
}

TEST_F(AwsTest, FollowsTheFileAndOutlastsItsDamage) {
  Write("credentials", "[default]\naws_access_key_id=A\naws_secret_access_key=B\n");
  const auto source = AwsCredentialSource::Open().value();
  Write("credentials", "[default]\naws_access_key_id=C\n");
  EXPECT_EQ(source->Current().access_key, "A");
  fs::remove(root_ / ".aws/credentials");
  EXPECT_EQ(source->Current().access_key, "A");
  Write("credentials", "[default]\naws_access_key_id=C\naws_secret_access_key=D\n");
  EXPECT_EQ(source->Current().secret_key, "D");
}

TEST_F(AwsTest, AmazonIsUsedOnlyIfARegionIsGiven) {
  EXPECT_THAT(Where("s3://bucket"), HasSubstr("--s3-region"));
  Write("config", "[default]\nregion = eu-west-1\nec2 =\n  region = no\n");
  EXPECT_EQ(Where("s3://bucket//a/b/"), "https://bucket.s3.eu-west-1.amazonaws.com/a/b/ eu-west-1");
  setenv("AWS_REGION", "cn-north-1", 1);
  EXPECT_EQ(Where("s3://a.b"), "https://s3.cn-north-1.amazonaws.com.cn/a.b/ cn-north-1");
  setenv("AWS_REGION", "elsewhere.example/", 1);
  EXPECT_THAT(Where("s3://bucket"), HasSubstr("region must be"));
  Write("config", "[default]\nservices = mine\n");
  EXPECT_THAT(Where("s3://bucket"), HasSubstr("--s3-endpoint"));
}

TEST_F(AwsTest, AnEndpointComesFromTheOptionThenTheVariablesThenTheFile) {
  Write("config", "[default]\nendpoint_url = http://localhost:1/\n");
  EXPECT_EQ(Where("s3://bucket"), "http://localhost:1/bucket/ us-east-1");
  setenv("AWS_ENDPOINT_URL", "http://[::1]:2", 1);
  EXPECT_EQ(Where("s3://bucket"), "http://[::1]:2/bucket/ us-east-1");
  setenv("AWS_ENDPOINT_URL_S3", "http://127.0.0.1:3", 1);
  EXPECT_EQ(Where("s3://bucket/a"), "http://127.0.0.1:3/bucket/a/ us-east-1");
  EXPECT_THAT(Where("s3://bucket/a/../b"), HasSubstr("prefix"));
  S3Options options;
  options.addressing = S3Options::Addressing::kVirtualHost;
  EXPECT_THAT(Where("s3://bucket", options), HasSubstr("a host name"));
  options.endpoint = "https://localhost";
  EXPECT_EQ(Where("s3://bucket", options), "https://bucket.localhost/ us-east-1");
  options.endpoint = "localhost:9000";
  EXPECT_THAT(Where("s3://bucket", options), HasSubstr("https://HOST"));
}

}  // namespace
}  // namespace telesym
