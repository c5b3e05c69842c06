// Reads text reports a line at a time: tombstones, thread dumps, Java traces, the agent
// library's crash records, and logs that hold them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/crash/report.h"

namespace telesym::crash {

// What a line is. The pointers last until the next call to the parser.
struct Line {
  enum class Kind : uint8_t {
    kOther,
    // Says something about a crash or a thread.
    kHeading,
    kFrame,
    // Has the form of an exception's first line. Unless it is labelled as a cause or follows
    // `FATAL EXCEPTION`, it starts a crash only if a frame follows. A `[CIRCULAR REFERENCE: …]`
    // is one too, and adds nothing to the crash.
    kException,
    // Too long to read, a frame that is damaged, or the start of a crash record of a later version.
    kUnreadable,
  };

  Kind kind = Kind::kOther;
  // Of a frame or an exception; otherwise only the line's number.
  TextPosition position;
  // Of a frame or a heading: the crash as far as it is known. Its `first_line` identifies it.
  const Crash* crash = nullptr;
  // Of a frame, which is the thread's last so far.
  const Thread* thread = nullptr;
  const Frame* frame = nullptr;
  // Why a line is unreadable.
  std::string problem;
};

// Lines are grouped by the process, thread and tag in their log prefix, so crashes may interleave.
// A line with no prefix continues the one before. Not thread-safe.
class TextParser {
 public:
  // Past this many, the crash of the writer that has been silent longest is taken as finished.
  static constexpr size_t kMaxWriters = 256;

  // The first line gets the number after `lines_before`.
  explicit TextParser(uint64_t lines_before = 0);
  ~TextParser();

  // Takes the next line, decoded and without its end. Fails once the crashes not yet taken pass
  // kMaxRecords lines or kMaxReportSize bytes.
  absl::StatusOr<Line> Feed(absl::string_view text);

  uint64_t line_count() const { return line_number_; }
  // The crashes under way whose writers have a line after `line`. They last until the next call.
  std::vector<const Crash*> CrashesWithLinesAfter(uint64_t line) const;
  // Ends the others.
  void EndCrashesQuietSince(uint64_t line);

  // The crashes that no later line can add to. Taking them lets a log go on without end.
  std::vector<Crash> TakeFinished();
  // Ends the input, and returns the crashes not yet taken, in the order of their first lines.
  std::vector<Crash> Finish();

 private:
  struct Size {
    size_t records = 0;
    size_t bytes = 0;
  };
  class Writer;

  void MakeRoomForWriter();

  uint64_t line_number_;
  // Only those with a crash or an exception under way.
  absl::flat_hash_map<std::string, std::unique_ptr<Writer>> writers_;
  std::string last_writer_;
  bool after_bare_prefix_ = false;
  std::vector<Crash> finished_;
  Size held_;
  // The part of `held_` that is in `finished_`.
  Size finished_size_;
};

}  // namespace telesym::crash
