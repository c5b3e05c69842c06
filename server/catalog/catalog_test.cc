#include "server/catalog/catalog.h"

#include <thread>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "core/base/sha256.h"
#include "gmock/gmock.h"
#include "server/catalog/supplements.h"
#include "server/store/temporary_store.h"

namespace telesym {
namespace {

using absl::StatusCode;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr char kHash[] = "htl:000102030405060708090a0b0c0d0e0f";

ModuleId Id(absl::string_view text) { return ModuleId::Parse(text).value(); }

std::string DigestOf(int number) {
  return absl::BytesToHexString(Sha256::Of(AsBytes(absl::StrCat("file", number))));
}

std::vector<std::string> Names(const BuildRecord& build) {
  std::vector<std::string> names(build.files.size());
  std::ranges::transform(build.files, names.begin(), &FileRecord::name);
  return names;
}

class CatalogTest : public testing::Test {
 protected:
  // A stored blob whose bytes and name are made from `number`.
  FileRecord NewFile(int number, const char* alias = nullptr, const char* architecture = "arm64") {
    FileRecord file;
    file.set_name(absl::StrCat("file", number));
    file.set_sha256(DigestOf(number));
    file.mutable_facts()->set_architecture(architecture);
    if (alias != nullptr) file.mutable_facts()->add_aliases(alias);
    EXPECT_EQ(catalog_.PutBlob(File::InMemory(file.name()).value(), file), absl::OkStatus());
    return file;
  }

  absl::Status Add(absl::string_view id, const FileRecord& file, bool replace = false) {
    return catalog_.Add(Id(id), file, replace).status();
  }

  StatusCode FindCode(absl::string_view id) { return catalog_.Find(Id(id)).status().code(); }

  TemporaryStore store_;
  const Keys keys_{"tenant"};
  const Catalog catalog_{*store_, keys_};
};

TEST_F(CatalogTest, ConcurrentAddsAreAllKept) {
  {
    std::vector<std::jthread> threads(8);
    for (int i = 0; i < 8; ++i) {
      threads[i] = std::jthread([&, i] { EXPECT_TRUE(Add("ab", NewFile(i + 1)).ok()); });
    }
  }
  EXPECT_EQ(catalog_.Find(Id("AB"))->files.size(), 8);
  EXPECT_EQ(store_->List("tenant/builds/gnu/ab/ab/", "", 99)->back().key,
            "tenant/builds/gnu/ab/ab/0000000008");
}

TEST_F(CatalogTest, AConflictChangesNothingUntilItReplaces) {
  const FileRecord first = NewFile(1);
  const FileRecord other = NewFile(2, nullptr, "x86_64");
  ASSERT_TRUE(Add("ab", first).ok());
  const absl::Status conflict = Add("ab", other);
  EXPECT_EQ(conflict.code(), StatusCode::kFailedPrecondition);
  EXPECT_THAT(std::string(conflict.message()), HasSubstr("file1"));
  EXPECT_THAT(Names(*catalog_.Find(Id("ab"))), ElementsAre("file1"));

  ASSERT_TRUE(Add("ab", other, /*replace=*/true).ok());
  EXPECT_THAT(Names(*catalog_.Find(Id("ab"))), ElementsAre("file2"));
  EXPECT_FALSE(catalog_.FetchBlob(first).ok());
  EXPECT_TRUE(catalog_.FetchBlob(other).ok());
}

TEST_F(CatalogTest, AnAliasFollowsTheLiveBuilds) {
  ASSERT_TRUE(Add("aa", NewFile(1, kHash)).ok());
  EXPECT_EQ(catalog_.Find(Id(kHash))->id, Id("aa"));
  EXPECT_EQ(catalog_.Find(Id("sha256:" + DigestOf(1)))->id, Id("aa"));
  ASSERT_TRUE(Add("bb", NewFile(2, kHash)).ok());
  EXPECT_EQ(FindCode(kHash), StatusCode::kFailedPrecondition);
  ASSERT_TRUE(catalog_.Delete(Id("aa"), {}).ok());
  EXPECT_EQ(catalog_.Find(Id(kHash))->id, Id("bb"));
  ASSERT_TRUE(Add("bb", NewFile(3), /*replace=*/true).ok());
  EXPECT_EQ(FindCode(kHash), StatusCode::kNotFound);
}

TEST_F(CatalogTest, ABuildsOwnIdWinsOverAnAlias) {
  ASSERT_TRUE(Add("aa", NewFile(1, "aa00")).ok());
  ASSERT_TRUE(Add("aa00", NewFile(2)).ok());
  EXPECT_THAT(Names(*catalog_.Find(Id("aa00"))), ElementsAre("file2"));
}

TEST_F(CatalogTest, ADeletedBuildCanComeBack) {
  const FileRecord first = NewFile(1);
  ASSERT_TRUE(Add("ab", first).ok());
  ASSERT_TRUE(catalog_.Delete(Id("ab"), {}).ok());
  EXPECT_EQ(FindCode("ab"), StatusCode::kNotFound);
  const FileRecord again = NewFile(1);
  EXPECT_NE(again.blob(), first.blob());
  ASSERT_TRUE(Add("ab", again).ok());
  EXPECT_THAT(Names(*catalog_.Find(Id("ab"))), ElementsAre("file1"));
}

TEST_F(CatalogTest, PagesSkipDeletedBuildsAndRepeatNone) {
  int number = 0;
  for (const char* id : {"ab", "abcd", "ab01", "01", "ff", "ab", "ab", "ab", "ab"}) {
    ASSERT_TRUE(Add(id, NewFile(++number)).ok());
  }
  ASSERT_TRUE(catalog_.Delete(Id("ab01"), {}).ok());
  std::vector<std::string> listed;
  for (std::optional<ModuleId> after;;) {
    const std::vector<BuildRecord> page = catalog_.List(after, 1).value();
    if (page.empty()) break;
    after = page[0].id;
    listed.push_back(after->ToString());
  }
  EXPECT_THAT(listed, ElementsAre("01", "ab", "abcd", "ff"));
}

TEST_F(CatalogTest, EveryDamageToAManifestIsNoticedAndReplacingMendsIt) {
  ASSERT_TRUE(Add("ab", NewFile(1)).ok());
  const std::string key = keys_.LogEntry(Id("ab"), 1);
  const std::string sound = store_->Read(key, 0, ObjectStore::kAll).value();
  for (size_t i = 0; i < sound.size(); ++i) {
    std::string flipped = sound;
    flipped[i] ^= 0x10;
    for (const std::string& damaged : {flipped, sound.substr(0, i)}) {
      ASSERT_TRUE(PutBytes(*store_, key, damaged).ok());
      ASSERT_EQ(FindCode("ab"), StatusCode::kDataLoss) << i;
    }
  }
  EXPECT_EQ(Add("ab", NewFile(2)).code(), StatusCode::kDataLoss);
  ASSERT_TRUE(Add("ab", NewFile(2), /*replace=*/true).ok());
  EXPECT_THAT(Names(*catalog_.Find(Id("ab"))), ElementsAre("file2"));
}

TEST_F(CatalogTest, ABuildHasALimitOnFiles) {
  for (int i = 1; i <= 64; ++i) ASSERT_TRUE(Add("ab", NewFile(i)).ok());
  EXPECT_EQ(Add("ab", NewFile(65)).code(), StatusCode::kResourceExhausted);
}

TEST_F(CatalogTest, ARecordThatDiffersTakesTheOldOnesPlace) {
  const FileRecord old = NewFile(1);
  ASSERT_TRUE(Add("ab", old).ok());
  ASSERT_TRUE(Add("ab", NewFile(1, kHash)).ok());
  EXPECT_THAT(Names(*catalog_.Find(Id(kHash))), ElementsAre("file1"));
  EXPECT_FALSE(catalog_.FetchBlob(old).ok());
}

TEST_F(CatalogTest, SupplementsAreFollowedAndTheRestAreMissing) {
  FileRecord binary = NewFile(1);
  binary.mutable_facts()->add_needs("debuglink:01");
  FileRecord debug = NewFile(2);
  debug.mutable_facts()->add_provides("debuglink:01");
  for (const char* key : {"dwz:02", "dwo:03"}) debug.mutable_facts()->add_needs(key);
  FileRecord dwz = NewFile(3);
  dwz.mutable_facts()->add_provides("dwz:02");
  ASSERT_TRUE(Add("bb", debug).ok());
  ASSERT_TRUE(Add("cc", dwz).ok());

  const Inputs inputs = GatherInputs(catalog_, {Id("aa"), {binary}}).value();
  EXPECT_THAT(Names({Id("aa"), inputs.supplements}),
              testing::UnorderedElementsAre("file2", "file3"));
  EXPECT_THAT(inputs.missing, ElementsAre("dwo:03"));
  ASSERT_TRUE(catalog_.Delete(Id("cc"), {}).ok());
  EXPECT_THAT(GatherInputs(catalog_, {Id("aa"), {binary}})->missing,
              ElementsAre("dwo:03", "dwz:02"));
}

TEST_F(CatalogTest, ALargePackageIsFiledUnderFewKeysAndServesThemAll) {
  FileRecord binary = NewFile(1);
  FileRecord package = NewFile(2);
  for (int unit = 2000; unit > 0; --unit) {
    package.mutable_facts()->add_provides(absl::StrFormat("dwo:%04x", unit));
    if (unit % 2 == 0) binary.mutable_facts()->add_needs(absl::StrFormat("dwo:%04x", unit));
  }
  ASSERT_TRUE(Add("bb", package).ok());
  EXPECT_EQ(store_->List("tenant/supplements/", "", ObjectStore::kAll)->size(), 256 + 1);
  const Inputs inputs = GatherInputs(catalog_, {Id("aa"), {binary}}).value();
  EXPECT_EQ(inputs.supplements.size(), 1);
  EXPECT_THAT(inputs.missing, ElementsAre());
}

TEST_F(CatalogTest, AProgramGetsThePackageOfItsOwnRelease) {
  // The releases share 999 IDs, with other contents, and differ in an ID that has no pointer.
  std::vector<FileRecord> programs;
  for (const int release : {1, 2}) {
    FileRecord& program = programs.emplace_back(NewFile(10 + release));
    FileRecord package = NewFile(release);
    for (int unit = 0; unit < 1000; ++unit) {
      const std::string key = absl::StrFormat("dwo:%04x", unit < 999 ? unit : unit + release);
      program.mutable_facts()->add_needs(key);
      package.mutable_facts()->add_provides(key);
      package.mutable_facts()->add_provided_digests(release);
    }
    ASSERT_TRUE(Add(absl::StrCat("b", release), package).ok());
  }
  for (const int release : {1, 2}) {
    const Inputs inputs = GatherInputs(catalog_, {Id("aa"), {programs[release - 1]}}).value();
    EXPECT_THAT(Names({Id("aa"), inputs.supplements}), ElementsAre(absl::StrCat("file", release)));
    EXPECT_THAT(inputs.missing, ElementsAre());
  }
}

TEST_F(CatalogTest, AnIdsTextNeverReachesAKey) {
  EXPECT_EQ(keys_.Alias(Id("go:../x"), Id("ab")), "tenant/aliases/go/2e/2e2e2f78/gnu-ab");
}

TEST_F(CatalogTest, AStoreOfALaterFormatIsRefused) {
  ASSERT_TRUE(CheckStoreFormat(*store_).ok());
  EXPECT_EQ(store_->Read("telesym.format", 0, 9).value(), "1\n");
  EXPECT_TRUE(CheckStoreFormat(*store_).ok());
  ASSERT_TRUE(PutBytes(*store_, "telesym.format", "2\n").ok());
  EXPECT_EQ(CheckStoreFormat(*store_).code(), StatusCode::kFailedPrecondition);
}

}  // namespace
}  // namespace telesym
