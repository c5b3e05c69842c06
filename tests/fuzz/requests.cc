// What the daemon and the command line parse outside a worker: crash reports and profiles.

#include <string>

#include "core/crash/grouping/fingerprint.h"
#include "core/crash/parse.h"
#include "core/crash/pc_reading.h"
#include "core/crash/testing/whole_report.h"
#include "core/perf/perf_data.h"
#include "core/profile/call_graph.h"
#include "core/profile/pprof_file.h"
#include "tests/fuzz/targets.h"

namespace telesym::fuzz {
namespace {

size_t ReadFrames(const crash::Crash& crash, const crash::Thread& thread) {
  std::vector<crash::StackEntry> stack;
  for (const crash::Frame& frame : thread.frames) {
    if (const auto* native = std::get_if<crash::NativeFrame>(&frame.code)) {
      crash::PcReadings(*native, crash.android_version, crash.architecture);
      stack.push_back({native->symbol, native->path, native->pc});
    } else {
      stack.push_back({std::get<crash::JavaFrame>(frame.code).method, ""});
    }
  }
  crash::FingerprintOf(crash.exception ? absl::string_view(crash.exception->class_name) : "",
                       stack);
  return stack.size();
}

// As a log is read, where each frame's line is then rewritten by its spans.
void FollowLog(Bytes text) {
  crash::TextParser parser;
  crash::FeedLines(text, parser, [&](absl::string_view own, const crash::Line& line) {
    for (const crash::Span span : {line.position.prefix, line.position.body}) {
      FUZZ_CHECK(span.begin <= span.end && span.end <= own.size());
    }
    if (line.kind == crash::Line::Kind::kFrame) {
      FUZZ_CHECK(line.frame == &line.thread->frames.back());
      Touch(line.crash->process);
    }
    constexpr uint64_t kQuietLines = 16;
    if (parser.line_count() % kQuietLines == 0) {
      const uint64_t since = parser.line_count() - kQuietLines / 2;
      for (const crash::Crash* crash : parser.CrashesWithLinesAfter(since)) Touch(crash->process);
      parser.EndCrashesQuietSince(since);
      parser.TakeFinished();
    }
  }).IgnoreError();
}

bool Report(const pprof::Profile& profile) {
  FUZZ_CHECK(profile::CheckPprof(profile).ok());
  absl::StatusOr<profile::Calls> calls = profile::GatherCalls(profile, "");
  if (!calls.ok()) return false;
  const bool has_costs = !profile::CallGraphOf(*calls).empty();
  profile::MergeThreads(*calls, /*by_thread=*/profile.sample_size() % 2 == 0);
  return has_costs;
}

}  // namespace

bool CrashReport(Bytes input) {
  // Reading each input in both ways would halve the speed.
  if (input.size() % 4 == 0) FollowLog(input);
  const absl::StatusOr<crash::Report> report = crash::ParseReport(input);
  if (!report.ok()) return false;
  size_t frames = 0;
  for (const crash::Crash& crash : report->crashes) {
    for (const crash::Thread& thread : crash.threads) frames += ReadFrames(crash, thread);
  }
  return frames > 0 && report->warnings.empty();
}

bool Profile(Bytes input) {
  if (IsPerfData(input)) {
    const absl::StatusOr<PerfData> data = ReadPerfData(input);
    return data.ok() && Report(data->profile);
  }
  // Records are counted only in a file that is large for its limit.
  constexpr uint64_t kMaxInflatedSize = 4096;
  const absl::StatusOr<pprof::Profile> profile = profile::ReadPprof(input, kMaxInflatedSize);
  return profile.ok() && Report(*profile);
}

}  // namespace telesym::fuzz
