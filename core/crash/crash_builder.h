// Puts one crash together from its lines, and tells when a line belongs to the next.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "core/crash/code_dump.h"
#include "core/crash/frame_line.h"
#include "core/crash/heading.h"
#include "core/crash/report.h"

namespace telesym::crash {

class CrashBuilder {
 public:
  explicit CrashBuilder(uint64_t first_line) { crash_.first_line = first_line; }

  // Whether the line can be part of this crash. A new builder accepts any.
  bool Accepts(const Heading& heading) const;
  bool Accepts(const FrameLine& frame) const;
  bool AcceptsCause() const { return crash_.kind == Crash::Kind::kJava; }
  bool AcceptsException() const { return !has_frames_ && !crash_.exception && !IsNative(); }

  void Add(const Heading& heading);
  void Add(FrameLine frame, const TextPosition& position);
  // Starts the stack of an exception: the outermost one if `role` is kThread.
  void Add(Exception exception, Thread::Role role, absl::string_view thread_name);

  // Takes a line that is no frame, heading or exception. Returns whether it kept any of it.
  bool AddOther(absl::string_view message);

  // An abort message runs over many lines. Adds one, after any frame or heading on it.
  void ContinueAbortMessage(absl::string_view line);
  bool in_abort_message() const { return in_abort_message_; }
  // Whether `heading` is one that follows an abort message, even one that lost its closing quote.
  static bool EndsAbortMessage(const Heading& heading);

  // `FATAL EXCEPTION` has been read, and the exception has not.
  bool AwaitsException() const { return crash_.kind == Crash::Kind::kJava && AcceptsException(); }
  // The same of an exception and its frames.
  bool AwaitsFrames() const { return current_ && thread().exception && thread().frames.empty(); }

  const Crash& crash() const { return crash_; }
  // The stack that frames go to. There is one after a frame or an exception is added.
  const Thread& thread() const { return crash_.threads[*current_]; }
  Crash Take() && { return std::move(crash_); }

 private:
  bool IsNative() const { return crash_.kind == Crash::Kind::kNative && crash_.signal; }
  bool Restarts(const FrameLine& frame) const;
  Thread& StartStack(Thread::Role role);
  // The thread that the report is now describing, made if there is none.
  Thread& OwnThread();
  void AddIds(const Groups& groups);

  Crash crash_;
  // Indexes into `crash_.threads`.
  std::optional<size_t> own_;
  std::optional<size_t> current_;
  // The number of the current stack's last numbered frame.
  std::optional<uint32_t> last_number_;
  // These two are of the thread `own_`. The count is the one that the report gives.
  CodeDumpReader code_;
  uint64_t frame_count_ = 0;
  std::string flutter_build_id_;
  bool is_record_ = false;
  bool has_frames_ = false;
  bool has_thread_ = false;
  bool in_abort_message_ = false;
  bool had_abort_message_ = false;
  // Crashlytics heads each further thread with its bare name, which looks like any other line.
  bool unmarked_threads_ = false;
};

}  // namespace telesym::crash
