// The pool against workers that misbehave, played by the shell.

#include "server/worker/worker_pool.h"

#include <fcntl.h>

#include "absl/strings/str_format.h"
#include "gmock/gmock.h"
#include "server/worker/job.pb.h"

namespace telesym {
namespace {

using absl::StatusCode;
using testing::HasSubstr;

WorkerPool::Options Shell(const std::string& script) {
  return {.command = {"/bin/sh", "-c", script}, .size = 1};
}

// A command that prints a result with this ID.
std::string Say(const std::string& id) {
  JobResult result;
  result.mutable_facts()->set_id(id);
  std::string octal;
  for (const uint8_t byte : result.SerializeAsString())
    absl::StrAppendFormat(&octal, "\\%03o", byte);
  return absl::StrCat("printf '", octal, "'");
}

absl::StatusOr<FileFacts> Inspect(
    WorkerPool& pool, const Cancelled& cancelled = [] { return false; }) {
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
