// The pool against workers that misbehave, played by the shell.

#include "server/worker/worker_pool.h"

#include <fcntl.h>
#include <unistd.h>

#include "absl/strings/str_format.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "server/worker/facts_check.h"
#include "server/worker/job.pb.h"

namespace telesym {
namespace {

using absl::StatusCode;
using testing::HasSubstr;

WorkerPool::Options Shell(const std::string& script) {
  return {.command = {"/bin/sh", "-c", script}, .size = 1};
}

std::string Print(const JobResult& result) {
  std::string octal;
  for (const uint8_t byte : result.SerializeAsString())
    absl::StrAppendFormat(&octal, "\\%03o", byte);
  return absl::StrCat("printf '", octal, "'");
}

// A command that prints a result with these facts, which are in the text format.
std::string SayFacts(const std::string& text) {
  FileFacts facts;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &facts)) << text;
  JobResult result;
  result.set_facts(facts.SerializeAsString());
  return Print(result);
}

std::string Say(const std::string& id) { return SayFacts(absl::StrCat("id: '", id, "'")); }

bool Never() { return false; }

absl::StatusOr<FileFacts> Inspect(WorkerPool& pool, const Cancelled& cancelled = Never) {
  return pool.Inspect(File::InMemory("input").value(), std::nullopt, cancelled);
}

absl::Status InspectWith(const WorkerPool::Options& options) {
  WorkerPool pool(options);
  return Inspect(pool).status();
}

TEST(WorkerPoolTest, ACrashFailsOneJobAndFreesItsPlace) {
  WorkerPool pool(Shell("kill -SEGV $$"));
  for (int i = 0; i < 2; ++i) {
    const absl::Status status = Inspect(pool).status();
    EXPECT_EQ(status.code(), StatusCode::kInternal);
    EXPECT_THAT(std::string(status.message()), HasSubstr("crashed the worker: Segmentation fault"));
  }
}

TEST(WorkerPoolTest, AWorkerThatNeverEndsIsKilledAtTheLimit) {
  for (const char* script : {"while :; do :; done", "exec >&-; while :; do :; done"}) {
    WorkerPool::Options options = Shell(script);
    options.time_limit = absl::Milliseconds(100);
    const absl::Status status = InspectWith(options);
    EXPECT_EQ(status.code(), StatusCode::kResourceExhausted);
    EXPECT_THAT(std::string(status.message()), HasSubstr("limit of 100ms"));
  }
}

TEST(WorkerPoolTest, CancellingKillsTheWorker) {
  WorkerPool pool(Shell("while :; do :; done"));
  EXPECT_EQ(Inspect(pool, [] { return true; }).status().code(), StatusCode::kCancelled);
}

TEST(WorkerPoolTest, WhatAWorkerSaysIsChecked) {
  EXPECT_EQ(InspectWith(Shell(Say("abcd"))), absl::OkStatus());
  for (const std::string& script :
       {Say("../../other"), Say("ABCD"), Say("go:weak"), std::string("echo garbage"),
        std::string("exec /bin/cat /dev/zero"), Say("abcd") + "; exit 3"}) {
    EXPECT_EQ(InspectWith(Shell(script)).code(), StatusCode::kInternal) << script;
  }
}

TEST(WorkerPoolTest, EveryFactThatTheDaemonActsOnIsChecked) {
  const std::string digest(64, 'a');
  EXPECT_EQ(
      InspectWith(Shell(SayFacts(
          "id: 'abcd' aliases: 'go:x' format: 'elf' architecture: 'x86_64' contents: 'dwarf' "
          "provides: 'dwo:12' provided_digests: 1 needs: 'dwz:34' mapping_id: 'r8:5b46fdc' "
          "members {file_offset: 1 size: 4} members {size: 99000000000 error: 'too large'}"))),
      absl::OkStatus());
  for (const std::string& lie : std::vector<std::string>{
           "aliases: '../../other'",
           "aliases: 'sha256:" + digest + "'",
           "format: '\\033[2J'",
           "architecture: '<script>'",
           "contents: 'longer_than_any_word'",
           "mapping_id: 'abcd'",
           "provides: 'dwo:../12'",
           "provided_digests: 1",
           "needs: '../x:12'",
           "members {facts {id: 'abcd'}}",
           "members {sha256: '" + digest + "'}",
           "members {file_offset: 2 size: 4}",
           "members {file_offset: 18446744073709551615 size: 2}",
           "members {size: 5000000000} members {size: 5000000000}",
       }) {
    EXPECT_EQ(InspectWith(Shell(SayFacts("id: 'abcd' " + lie))), Nonsense()) << lie;
  }
}

TEST(WorkerPoolTest, AWorkerCannotPutAFileUnderAnotherIdThanTheGivenOne) {
  WorkerPool pool(Shell(Say("abcd")));
  const File file = File::InMemory("input").value();
  EXPECT_TRUE(pool.Inspect(file, ModuleId::Parse("abcd").value(), Never).ok());
  EXPECT_EQ(pool.Inspect(file, ModuleId::Parse("1234").value(), Never).status(), Nonsense());
}

TEST(WorkerPoolTest, FieldsOfALaterReleaseAreDropped) {
  const std::string id = "\x0a\x04" + std::string("abcd");
  const std::string field_100 = "\xa0\x06\x01";
  EXPECT_EQ(CheckedFacts(id + field_100, 0, std::nullopt).value().SerializeAsString(), id);
}

TEST(WorkerPoolTest, FactsThatWouldSwellAreRefusedUnparsed) {
  const auto check = [](const std::string& field, int count) {
    std::string facts = "\x0a\x04" + std::string("abcd");
    for (int i = 0; i < count; ++i) facts += field;
    return CheckedFacts(facts, 0, std::nullopt).status().code();
  };
  const std::string empty_range("\x32\x00", 2);
  const std::string empty_member("\x62\x00", 2);
  EXPECT_EQ(check(empty_range, 249'999), StatusCode::kOk);
  EXPECT_EQ(check(empty_range, 250'000), StatusCode::kResourceExhausted);
  EXPECT_EQ(check(empty_member, 1000), StatusCode::kOk);
  EXPECT_EQ(check(empty_member, 1001), StatusCode::kInternal);
}

TEST(WorkerPoolTest, AnErrorIsShortValidTextWithACodeThatMeansNothingElse) {
  JobResult result;
  result.set_message(std::string(5000, '\xff'));
  for (const int code : {static_cast<int>(StatusCode::kAborted),
                         static_cast<int>(StatusCode::kFailedPrecondition), -1}) {
    result.set_code(code);
    const absl::Status status = InspectWith(Shell(Print(result)));
    EXPECT_EQ(status.code(), StatusCode::kInvalidArgument);
    EXPECT_THAT(std::string(status.message()), testing::StartsWith("\ufffd"));
    EXPECT_LE(status.message().size(), 3 * 2048U);
  }
}

TEST(WorkerPoolTest, ARewrittenFileMayNotSwell) {
  for (const int size : {20, 21}) {
    WorkerPool pool(Shell(absl::StrFormat("printf %%%ds >&4", size)));
    EXPECT_EQ(pool.Derive(File::InMemory("input").value(), {}, File::InMemory().value(), Never),
              size == 20 ? absl::OkStatus() : Nonsense());
  }
}

TEST(WorkerPoolTest, AJobEndsWithTheWorkerAndNotWithItsAnswer) {
  WorkerPool pool(Shell("exec >&-; i=0; while [ $((i+=1)) -le 20000 ]; do printf x >&4; done"));
  const File out = File::InMemory().value();
  ASSERT_EQ(pool.MapCode(File::InMemory("input").value(), out, Never), absl::OkStatus());
  EXPECT_EQ(out.Size().value(), 20000U);
}

// The first worker leaves some output and runs out of memory. The second runs `then`, with its job
// on standard input.
WorkerPool::Options OutOfMemoryOnce(const std::string& then) {
  const std::string mark = absl::StrCat(testing::TempDir(), "/ran-", getpid());
  unlink(mark.c_str());
  return Shell(absl::StrFormat("[ -e '%s' ] || { : >'%s'; printf partial >&4; exit %d; }; %s", mark,
                               mark, EXIT_STATUS_OUT_OF_MEMORY, then));
}

absl::Status Convert(const WorkerPool::Options& options, const File& out) {
  const NamedFile file = {"name", File::InMemory("input").value(), {}, false};
  return WorkerPool(options).Convert({&file, 1}, WorkerPool::Dwarf::kRead, out, Never);
}

Job JobIn(const File& out) {
  Job job;
  EXPECT_TRUE(job.ParseFromString(out.Read(0, 1000).value()));
  return job;
}

TEST(WorkerPoolTest, AConversionOutOfMemoryStartsAgainOnOneThread) {
  const File out = File::InMemory().value();
  WorkerPool::Options options = OutOfMemoryOnce("/bin/cat >&4");
  options.threads = 4;
  EXPECT_EQ(Convert(options, out), absl::OkStatus());
  EXPECT_EQ(JobIn(out).threads(), 1);
  options = OutOfMemoryOnce("/bin/cat >&4");
  options.threads = 1;
  EXPECT_THAT(Convert(options, out).ToString(), HasSubstr("4096 MiB of memory"));
}

TEST(WorkerPoolTest, LittleMemoryMeansFewThreads) {
  for (const auto& [mebibytes, threads] : {std::pair(8, 1), {128, 2}, {4096, 6}}) {
    WorkerPool::Options options = Shell("/bin/cat >&4");
    options.threads = 6;
    options.memory_limit = static_cast<uint64_t>(mebibytes) << 20;
    const File out = File::InMemory().value();
    ASSERT_TRUE(Convert(options, out).ok());
    EXPECT_EQ(JobIn(out).threads(), threads);
  }
}

TEST(WorkerPoolTest, AConversionGetsItsInputsReadOnly) {
  EXPECT_TRUE(
      Convert(Shell("[ \"$(/bin/cat <&3)\" = input ] && ! echo >&3"), File::InMemory().value())
          .ok());
}

TEST(WorkerPoolTest, AWorkerGetsItsInputReadOnlyAndNothingElse) {
  const File inheritable(fcntl(File::InMemory().value().fd(), F_DUPFD, 9));
  setenv("SECRET", "set", 1);
  const std::string script = absl::StrFormat(
      "[ \"$(/bin/cat <&3)\" = input ] && ! echo >&3 && [ ! -e /proc/$$/fd/%d ] && "
      "[ -z \"$SECRET\" ] && %s",
      inheritable.fd(), Say("abcd"));
  EXPECT_EQ(InspectWith(Shell(script)), absl::OkStatus());
}

TEST(WorkerPoolTest, AProgramThatCannotStartIsNotTheFilesFault) {
  EXPECT_EQ(InspectWith({.command = {"/nonexistent"}}).code(), StatusCode::kUnavailable);
}

}  // namespace
}  // namespace telesym
