// Uploads, deletes and collections with a fault, a power cut or a rival at each call to the disk.

#include <iostream>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/sha256.h"
#include "core/base/status_macros.h"
#include "gtest/gtest.h"
#include "server/cache/libraries.h"
#include "server/catalog/upkeep.h"
#include "server/housekeeping/collector.h"
#include "server/housekeeping/survey.h"
#include "server/housekeeping/verifier.h"
#include "server/store/directory_store.h"
#include "spdlog/spdlog.h"
#include "tests/faults/faulty_disk.h"

namespace telesym {
namespace {

constexpr char kTenant[] = "default";

// A file's name is its build's letter and a digit: "a1" and "a2" are two files of one build.
std::string IdOf(const std::string& name) { return std::string(40, name[0]); }

std::string BytesOf(const std::string& name) {
  return absl::StrCat("MODULE Linux x86_64 ", IdOf(name).substr(0, 32), "0 app\nINFO CODE_ID ",
                      IdOf(name), "\nFILE 0 app.c\nFUNC 1000 10 0 ", name, "\n1000 10 3 0\n");
}

// All of a daemon that is under its handlers, with real workers.
class Daemon {
 public:
  explicit Daemon(FaultyDisk& disk)
      : store_(OpenDirectoryStore(disk.root(), disk).value()),
        workers_(WorkerOptions()),
        libraries_(*store_, workers_, {}),
        library_(libraries_.Of(kTenant)) {}

  ObjectStore& store() { return *store_; }

  absl::StatusOr<Intake::Added> Upload(const std::string& name) {
    const std::string bytes = BytesOf(name);
    FileRecord file;
    file.set_name(name);
    file.set_size(bytes.size());
    file.set_sha256(absl::BytesToHexString(Sha256::Of(AsBytes(bytes))));
    ASSIGN_OR_RETURN(UploadSpool spool, library_.BeginUpload(file, 0));
    RETURN_IF_ERROR(spool.Append(bytes));
    ASSIGN_OR_RETURN(const File contents, std::move(spool).Finish());
    return library_.intake().Add(contents, file, {}, [] { return false; });
  }

  // The catalog's part of an upload, which needs no worker and so costs far less.
  absl::Status Commit(FileRecord file, bool replace) {
    const Catalog& catalog = library_.catalog();
    const ModuleId id = ModuleId::Parse(IdOf(file.name())).value();
    file.clear_blob();
    absl::Status confirmed = catalog.Add(id, file, replace).status();
    if (!absl::IsAborted(confirmed)) return confirmed;
    RETURN_IF_ERROR(catalog.PutBlob(File::InMemory(BytesOf(file.name())).value(), file));
    return catalog.Add(id, file, replace).status();
  }

  absl::Status Delete(const std::string& name) {
    return library_.Delete(ModuleId::Parse(IdOf(name)).value(), {}).status();
  }

  absl::Status Collect(absl::Duration retain = absl::InfiniteDuration()) {
    HousekeepingOptions options;
    options.retain = retain;
    // Even what is being written counts as old.
    options.grace = -absl::Hours(1);
    return telesym::Collect(*store_, options, {.report = [](const std::string&, bool) {}});
  }

 private:
  static WorkerPool::Options WorkerOptions() {
    WorkerPool::Options options;
    options.command = {std::filesystem::absolute("server/telesymd"), "--worker"};
    return options;
  }

  const std::unique_ptr<ObjectStore> store_;
  WorkerPool workers_;
  Libraries libraries_;
  Library& library_;
};

using Action = std::function<absl::Status(Daemon&)>;

// What a real upload makes of the file.
const FileRecord& RecordOf(const std::string& name) {
  static std::map<std::string, FileRecord> records;
  if (!records.contains(name)) {
    FaultyDisk disk({});
    records[name] = Daemon(disk).Upload(name).value().builds.at(0).files.at(0);
  }
  return records[name];
}

Action Commit(const char* name, bool replace = false) {
  return [=](Daemon& daemon) { return daemon.Commit(RecordOf(name), replace); };
}
absl::Status Upload(Daemon& daemon) { return daemon.Upload("d1").status(); }
absl::Status Delete(Daemon& daemon) { return daemon.Delete("a1"); }
absl::Status Collect(Daemon& daemon) { return daemon.Collect(); }
absl::Status Expire(Daemon& daemon) { return daemon.Collect(absl::Hours(30 * 24)); }

// Build a is in use, b is idle and c has been deleted. A crash has left a blob and a chunk.
const Image& Start() {
  static const Image image = [] {
    spdlog::set_level(spdlog::level::off);
    FaultyDisk disk({});
    Daemon daemon(disk);
    EXPECT_EQ(CheckStoreFormat(daemon.store()), absl::OkStatus());
    for (const char* name : {"a1", "a1", "b1", "c1"}) {
      EXPECT_EQ(daemon.Upload(name).status(), absl::OkStatus());
    }
    EXPECT_EQ(daemon.Delete("c1"), absl::OkStatus());
    Image made = disk.Now();
    const Keys keys(kTenant);
    made[keys.Blob(std::string(64, 'e') + "-" + std::string(16, '0'))] = "orphan";
    made[UsesSinceKey(keys)] = "";
    made[keys.UploadChunk(std::string(64, 'e'), 0)] = "chunk";
    return made;
  }();
  return image;
}
constexpr char kAtStart[] = "a1 b1";

// The names of the files that a new daemon finds, with whatever is wrong among them.
std::string Inspect(const Image& image) {
  FaultyDisk disk(image);
  const std::unique_ptr<ObjectStore> store = OpenDirectoryStore(disk.root(), disk).value();
  const Keys keys(kTenant);
  const Catalog catalog(*store, keys);
  std::vector<std::string> words;
  const std::vector<BuildRecord> builds = catalog.List(std::nullopt, 100).value();
  for (const BuildRecord& build : builds) {
    for (const FileRecord& file : build.files) {
      const auto blob = image.find(keys.Blob(file.blob()));
      const bool whole = blob != image.end() && blob->second == BytesOf(file.name());
      const bool found = catalog.Find(ModuleId::Parse("sha256:" + file.sha256()).value()).ok();
      words.push_back(absl::StrCat(file.name(), whole ? "" : " (torn)", found ? "" : " (hidden)"));
    }
  }
  const auto page = VerifyPage(*store, kTenant, 0, {}, [] { return false; }).value();
  for (const v1::StoreFinding& finding : page.findings()) words.push_back(finding.message());
  return absl::StrJoin(words, " ");
}

void ExpectAmong(const std::set<Image>& images, const std::set<std::string>& allowed) {
  static std::map<Image, std::string> known;
  for (const Image& image : images) {
    const auto [entry, added] = known.try_emplace(image);
    if (added) entry->second = Inspect(image);
    EXPECT_TRUE(allowed.contains(entry->second)) << "the store has: " << entry->second;
  }
}

// Runs `action` once for each of its calls to the disk, with `at_call` before that call.
void ForEachCall(const Action& action, const std::function<int(FaultyDisk&)>& at_call,
                 const std::function<void(FaultyDisk&, Daemon&, const absl::Status&)>& after) {
  for (int n = 0; !testing::Test::HasFailure(); ++n) {
    SCOPED_TRACE(absl::StrCat("at call ", n));
    FaultyDisk disk(Start());
    Daemon daemon(disk);
    int calls = 0;
    disk.SetHook([&] { return calls++ == n ? at_call(disk) : 0; });
    const absl::Status status = action(daemon);
    disk.SetHook(nullptr);
    if (calls <= n) {
      EXPECT_EQ(status, absl::OkStatus());
      EXPECT_GT(n, 10);
      std::cout << n << " calls\n";
      return;
    }
    after(disk, daemon, status);
  }
}

struct Case {
  const char* name;
  Action action;
  const char* result;
  Action retry = action;
};

class DiskTest : public testing::TestWithParam<Case> {};

INSTANTIATE_TEST_SUITE_P(Actions, DiskTest,
                         testing::Values(Case{"Upload", Upload, "a1 b1 d1", Commit("d1")},
                                         Case{"SecondFile", Commit("a2"), "a1 a2 b1"},
                                         Case{"Replace", Commit("a2", true), "a2 b1"},
                                         Case{"Delete", Delete, "b1"},
                                         Case{"Collection", Expire, "a1"}),
                         [](const auto& info) { return info.param.name; });

TEST_P(DiskTest, APowerCutAtAnyCallLeavesTheOldStateOrTheNew) {
  const Case& test = GetParam();
  FaultyDisk disk(Start());
  Daemon daemon(disk);
  std::set<Image> images;
  disk.SetHook([&] {
    images.merge(disk.AfterPowerCut());
    return 0;
  });
  ASSERT_EQ(test.action(daemon), absl::OkStatus());
  std::cout << images.size() << " states\n";
  ExpectAmong(images, {kAtStart, test.result});
  ExpectAmong(disk.AfterPowerCut(), {test.result});
}

TEST_P(DiskTest, AFaultOfAnyCallIsRetryableAndLosesNothing) {
  const Case& test = GetParam();
  const auto fail = [](FaultyDisk&) { return EIO; };
  ForEachCall(test.action, fail, [&](FaultyDisk& disk, Daemon& daemon, const absl::Status& status) {
    if (!status.ok()) {
      EXPECT_TRUE(absl::IsUnavailable(status)) << status;
      ExpectAmong({disk.Now()}, {kAtStart, test.result});
      EXPECT_EQ(test.retry(daemon), absl::OkStatus());
    }
    ExpectAmong(disk.AfterPowerCut(), {test.result});
  });
}

TEST(FaultyDiskTest, APowerCutTakesWhatWasNotSynced) {
  FaultyDisk disk(Image{{"old", "bytes"}});
  std::string path = disk.root() / "XXXXXX";
  File file(-1);
  ASSERT_EQ(disk.Create(path, file), 0);
  ASSERT_EQ(disk.Copy(File::InMemory("new").value(), file), 0);
  ASSERT_EQ(disk.Rename(path, disk.root() / "old"), 0);
  EXPECT_EQ(disk.AfterPowerCut(), (std::set{Image{{"old", "bytes"}}, Image{{"old", ""}}}));
  ASSERT_EQ(disk.Sync(file), 0);
  ASSERT_EQ(disk.Open(disk.root(), file), 0);
  ASSERT_EQ(disk.Sync(file), 0);
  EXPECT_EQ(disk.AfterPowerCut(), (std::set<Image>{Image{{"old", "new"}}}));
}

// Another daemon does all of `rival` before each call of `action` in turn. The power may fail as
// soon as the rival is acknowledged, or once both are.
void Race(const Action& action, const Action& rival, const std::set<std::string>& between,
          const std::string& result) {
  const auto interrupt = [&](FaultyDisk& disk) {
    Daemon other(disk);
    EXPECT_EQ(rival(other), absl::OkStatus());
    ExpectAmong(disk.AfterPowerCut(), between);
    return 0;
  };
  ForEachCall(action, interrupt, [&](FaultyDisk& disk, Daemon&, const absl::Status& status) {
    EXPECT_EQ(status, absl::OkStatus());
    ExpectAmong(disk.AfterPowerCut(), {result});
  });
}

TEST(RaceTest, AlreadyStoredIsSaidOnlyOfWhatIsDurable) {
  Race(Commit("d1"), Commit("d1"), {"a1 b1 d1"}, "a1 b1 d1");
}

TEST(RaceTest, CollectionTrustsNoDeletionThatAPowerCutCouldUndo) {
  Race(Delete, Collect, {kAtStart, "b1"}, "b1");
}

TEST(RaceTest, AnUploadKeepsThePointersThatWereStale) {
  Race(Collect, Commit("c1"), {"a1 b1 c1"}, "a1 b1 c1");
}

}  // namespace
}  // namespace telesym
