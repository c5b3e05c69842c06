#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>

#include "client/cpp/fake_daemon.h"

namespace telesym::client {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr uint64_t kMiB = 1 << 20;

class UploadTest : public testing::Test {
 protected:
  UploadTest() { std::ofstream(path_) << contents_; }

  absl::StatusOr<std::string> Answer(const FakeCall& call) {
    methods_.push_back(call.method);
    if (call.method == "FindMissing") {
      v1::FindMissingResponse response;
      if (!stored_) response.add_missing_ids(call.Request<v1::FindMissingRequest>(0).ids(0));
      return response.SerializeAsString();
    }
    if (call.method == "GetUploadOffset") {
      v1::GetUploadOffsetResponse response;
      response.set_offset(held_);
      return response.SerializeAsString();
    }
    if (call.method == "GetBuild") return "";
    header_ = call.Request<v1::UploadRequest>(0).header();
    received_.clear();
    for (size_t i = 1; i < call.requests.size(); ++i) {
      received_.push_back(call.Request<v1::UploadRequest>(i).data());
    }
    if (absl::Status status = outcome_(); !status.ok()) return status;
    return "";
  }

  const std::string path_ = testing::TempDir() + "/app";
  const std::string contents_ = std::string(kMiB, 'a') + std::string(kMiB, 'b') + "c";
  bool stored_ = false;
  uint64_t held_ = 0;
  std::function<absl::Status()> outcome_ = absl::OkStatus;

  std::vector<std::string> methods_;
  v1::UploadHeader header_;
  std::vector<std::string> received_;
  const Client client_ = ClientOf([this](const FakeCall& call) { return Answer(call); });
};

TEST_F(UploadTest, SendsAMebibyteAMessageAndReportsIt) {
  std::vector<uint64_t> sent;
  UploadOptions options;
  options.on_progress = [&](const UploadProgress& progress) {
    if (progress.phase == UploadProgress::Phase::kSending) sent.push_back(progress.done);
  };
  ASSERT_TRUE(client_.Upload(path_, options).ok());
  EXPECT_EQ(header_.name(), "app");
  EXPECT_TRUE(received_ ==
              std::vector<std::string>({std::string(kMiB, 'a'), std::string(kMiB, 'b'), "c"}));
  EXPECT_THAT(sent, ElementsAre(0, kMiB, 2 * kMiB, 2 * kMiB + 1));
}

TEST_F(UploadTest, SendsAStoredFileOnlyToReplace) {
  stored_ = true;
  EXPECT_TRUE(client_.Upload(path_)->already_stored());
  EXPECT_THAT(methods_, ElementsAre("FindMissing", "GetBuild"));
  UploadOptions options;
  options.replace = true;
  ASSERT_TRUE(client_.Upload(path_, options).ok());
  EXPECT_TRUE(header_.replace());
}

TEST_F(UploadTest, ResumesFromWhatTheDaemonHolds) {
  outcome_ = [this] {
    return std::exchange(held_, 2 * kMiB - 1) == 0 ? absl::UnavailableError("cut")
                                                   : absl::OkStatus();
  };
  ASSERT_TRUE(client_.Upload(path_).ok());
  EXPECT_EQ(header_.offset(), 2 * kMiB - 1);
  EXPECT_THAT(received_, ElementsAre("bc"));
}

TEST_F(UploadTest, ALostResponseDoesNotSendTheFileTwice) {
  outcome_ = [this] {
    stored_ = true;
    return absl::UnavailableError("cut");
  };
  EXPECT_FALSE(client_.Upload(path_).value().already_stored());
  EXPECT_EQ(std::ranges::count(methods_, "Upload"), 1);
}

TEST_F(UploadTest, StartsAfreshIfWhatTheDaemonHoldsIsAlwaysWrong) {
  held_ = kMiB;
  outcome_ = [this] {
    return header_.offset() == 0 ? absl::OkStatus() : absl::AbortedError("wrong digest");
  };
  EXPECT_TRUE(client_.Upload(path_).ok());
}

TEST_F(UploadTest, GivesUpOnADaemonThatAlwaysAborts) {
  outcome_ = [] { return absl::AbortedError("app: wrong digest"); };
  EXPECT_EQ(client_.Upload(path_).status(), absl::AbortedError(path_ + ": wrong digest"));
}

TEST_F(UploadTest, SaysSoWhenTheFileChanges) {
  outcome_ = [this] {
    std::fstream(path_) << "changed";
    return absl::AbortedError("wrong digest");
  };
  EXPECT_THAT(client_.Upload(path_).status().ToString(), HasSubstr("the file changed"));
}

TEST(ListBuilds, FollowsEveryPage) {
  const Client client = ClientOf([](const FakeCall& call) {
    const std::string token = call.Request<v1::ListBuildsRequest>(0).page_token() + "x";
    v1::ListBuildsResponse page;
    page.add_builds()->set_id(token);
    if (token != "xxx") page.set_next_page_token(token);
    return page.SerializeAsString();
  });
  std::vector<std::string> ids;
  const absl::Status status = client.ListBuilds([&](const v1::Build& build) {
    ids.push_back(build.id());
    return absl::OkStatus();
  });
  EXPECT_TRUE(status.ok());
  EXPECT_THAT(ids, ElementsAre("x", "xx", "xxx"));
}

TEST(GetBuild, WaitsLongerThanTheDaemonDoes) {
  int calls = 0;
  const Client client = ClientOf([&](const FakeCall&) {
    v1::GetBuildResponse response;
    response.mutable_build()->mutable_index()->set_status(++calls < 3 ? v1::MODULE_STATUS_PENDING
                                                                      : v1::MODULE_STATUS_OK);
    return response.SerializeAsString();
  });
  EXPECT_EQ(client.GetBuild("ab")->index().status(), v1::MODULE_STATUS_PENDING);
  EXPECT_EQ(client.GetBuild("ab", /*wait=*/true)->index().status(), v1::MODULE_STATUS_OK);
}

TEST(ExportBuild, StartsAgainAfterABrokenStream) {
  const std::vector<absl::StatusOr<std::string>> script = {"stale", absl::UnavailableError("cut"),
                                                           "a", "b", EndOfStream()};
  size_t turn = 0;
  const Client client = ClientOf([&](const FakeCall&) -> absl::StatusOr<std::string> {
    const absl::StatusOr<std::string>& step = script.at(turn++);
    if (!step.ok()) return step;
    v1::ExportBuildResponse response;
    response.set_data(*step);
    return response.SerializeAsString();
  });
  const File out = File::InMemory().value();
  EXPECT_TRUE(client.ExportBuild("ab", out).ok());
  EXPECT_EQ(out.Read(0, 100).value(), "ab");
}

TEST(CheckAddress, TakesOnlyAHostAndAPort) {
  for (const char* good : {"127.0.0.1:7433", "[::1]:1", "symbols.example-1.test:65535"}) {
    EXPECT_TRUE(CheckAddress(good).ok()) << good;
  }
  for (const char* bad : {"", "host", "7433", ":7433", "host:", "host:0", "host:65536", "host:+1",
                          "http://host:80", "::1:7433", "unix:/run/socket"}) {
    EXPECT_FALSE(CheckAddress(bad).ok()) << bad;
  }
}

}  // namespace
}  // namespace telesym::client
