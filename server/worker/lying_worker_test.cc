// A library whose workers write whatever the test has prepared: nothing of it may be stored or
// served unchecked.

#include <filesystem>
#include <fstream>

#include "absl/strings/str_format.h"
#include "core/index/builder.h"
#include "gmock/gmock.h"
#include "server/cache/libraries.h"
#include "server/store/temporary_store.h"
#include "server/worker/job.pb.h"

namespace telesym {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

bool Never() { return false; }

std::string SoundIndex() {
  const File file = File::InMemory().value();
  EXPECT_EQ(IndexBuilder().Finish(file), absl::OkStatus());
  return file.Read(0, 1 << 20).value();
}

FileFacts FactsOf(const std::string& id) {
  FileFacts facts;
  facts.set_id(id);
  facts.set_format("elf");
  return facts;
}

class LyingWorkerTest : public testing::Test {
 protected:
  // Each of these three prepares the next worker.
  void WillSay(const FileFacts& facts) {
    JobResult result;
    result.set_facts(facts.SerializeAsString());
    WillRun(Cat(result.SerializeAsString()));
  }
  void WillWrite(const std::string& output) { WillRun(Cat(output) + " >&4"); }
  void WillRun(const std::string& script) {
    std::ofstream(scripts_.root() / absl::StrFormat("job-%03d", ++files_)) << script;
  }

  std::string Cat(const std::string& bytes) {
    const std::filesystem::path path = scripts_.root() / absl::StrCat("bytes-", ++files_);
    std::ofstream(path) << bytes;
    return absl::StrCat("/bin/cat '", path.string(), "'");
  }

  absl::StatusOr<Intake::Added> Upload() {
    FileRecord file;
    file.set_name("upload");
    file.set_sha256(std::string(64, 'a'));
    file.set_size(5);
    return library_.intake().Add(File::InMemory("input").value(), file, {}, Never);
  }

  std::vector<ObjectInfo> Stored(const std::string& folder = "") {
    return store_->List("default/" + folder, "", ObjectStore::kAll).value();
  }

  TemporaryStore scripts_;
  TemporaryStore store_;
  int files_ = 0;
  // Each worker runs the first script that is left.
  WorkerPool workers_{
      {.command = {"/bin/sh", "-c",
                   R"(set -- "$0"/job-*; job=$(/bin/cat "$1") && /bin/rm "$1" && eval "$job")",
                   scripts_.root()}}};
  Libraries libraries_{*store_, workers_, {}};
  Library& library_ = libraries_.Of("default");
};

TEST_F(LyingWorkerTest, ASoundAnswerIsStored) {
  WillSay(FactsOf("abcd"));
  WillWrite(SoundIndex());
  ASSERT_EQ(Upload().status(), absl::OkStatus());
  EXPECT_THAT(Stored("indexes/"), SizeIs(1));
}

TEST_F(LyingWorkerTest, ABadIndexLeavesNothingInTheStore) {
  const std::string index = SoundIndex();
  for (const std::string& bad : {std::string(), index.substr(0, index.size() - 1), index + "x"}) {
    WillSay(FactsOf("abcd"));
    WillWrite(bad);
    EXPECT_THAT(Upload().status().ToString(), HasSubstr("INTERNAL: the index is damaged"));
    EXPECT_THAT(Stored(), IsEmpty());
  }
}

TEST_F(LyingWorkerTest, AnIndexThatIsSpoiltAfterTheAnswerIsRefused) {
  WillSay(FactsOf("abcd"));
  WillRun(Cat(SoundIndex()) +
          " >&4; exec >&-; i=0; while [ $((i+=1)) -lt 20000 ]; do :; done; printf x >&4");
  EXPECT_THAT(Upload().status().ToString(), HasSubstr("wrong checksum"));
  EXPECT_THAT(Stored(), IsEmpty());
}

TEST_F(LyingWorkerTest, AMemberOfAnotherSizeThanWasListedIsNotStored) {
  FileFacts apk = FactsOf("apk:" + std::string(32, '1'));
  apk.add_members()->set_size(3);
  WillSay(apk);
  WillWrite("more than three bytes");
  WillSay(FactsOf("abcd"));
  WillWrite(SoundIndex());
  const Intake::Added added = Upload().value();
  ASSERT_THAT(added.builds, SizeIs(1));
  EXPECT_THAT(added.builds[0].files[0].facts().members(0).error(), HasSubstr("listed size"));
  EXPECT_THAT(Stored("blobs/"), SizeIs(1));
}

TEST_F(LyingWorkerTest, AWorkerCannotKeepTheDaemonRewritingOrUnpacking) {
  FileFacts again = FactsOf("abcd");
  again.set_needs_rewriting(true);
  FileFacts container = FactsOf("abcd");
  container.add_members();
  for (const FileFacts& second : {again, container}) {
    WillSay(again);
    WillWrite("other");
    WillSay(second);
    EXPECT_THAT(Upload().status().ToString(), HasSubstr("must be uploaded by itself"));
    EXPECT_THAT(Stored(), IsEmpty());
  }
}

TEST_F(LyingWorkerTest, TheDaemonTakesARewrittenFilesDigestItself) {
  FileFacts facts = FactsOf("abcd");
  facts.set_needs_rewriting(true);
  WillSay(facts);
  WillWrite("abc");
  WillSay(FactsOf("abcd"));
  WillWrite(SoundIndex());
  // The example of FIPS 180.
  EXPECT_EQ(Upload().value().builds[0].files[0].sha256(),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST_F(LyingWorkerTest, ABadCodeMapIsNeitherServedNorStored) {
  FileFacts binary = FactsOf("abcd");
  binary.add_code_segments()->set_file_size(5);
  WillSay(binary);
  WillWrite(SoundIndex());
  const ModuleId id = Upload().value().builds[0].id;
  WillWrite("no map");
  EXPECT_THAT(library_.OpenCodeMap(id).load.get().status().ToString(), HasSubstr("is damaged"));
  EXPECT_THAT(Stored("code/"), IsEmpty());
}

}  // namespace
}  // namespace telesym
