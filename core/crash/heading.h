// Recognises the lines of a text report that say whose frames follow.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "core/crash/pattern.h"

namespace telesym::crash {

struct Heading {
  // Each with the groups that it fills, from 1.
  enum class Kind : uint8_t {
    kBanner,
    kFingerprint,   // fingerprint
    kAbi,           // ABI
    kCommandLine,   // process
    kIds,           // pid, tid, thread, process
    kSignal,        // number, name, code's name, fault address
    kCause,         // text
    kAbortMessage,  // its first line
    kRegisters,
    kBacktrace,
    kNextThread,
    kAllocation,      // tid
    kDeallocation,    // tid
    kSanitizer,       // pid, finding
    kFlutterBuildId,  // ID
    kCrashlytics,     // thread
    kDumpStart,       // pid
    kDumpEnd,
    kDumpThread,      // thread, tid
    kDumpTid,         // tid
    kFatalException,  // thread
    kJavaProcess,     // process, pid
    kRecordStart,     // version
    kRecordEnd,       // `complete` or `unfinished`
    kFrameCount,      // count
    kUnwindFailed,
  };

  Kind kind;
  Groups groups;
};

std::optional<Heading> FindHeading(absl::string_view message);

// A line with the form of Throwable.toString().
struct ExceptionLine {
  enum class Kind : uint8_t {
    kCause,
    kSuppressed,
    // Stands for a cause or a suppressed exception that the trace has already shown.
    kCircular,
    // Labelled as an exception, or named like one.
    kLikely,
    // Any other name that a class may have, as after obfuscation.
    kPossible,
  };

  Kind kind;
  absl::string_view thread;
  absl::string_view class_name;
  absl::string_view message;
};

std::optional<ExceptionLine> FindException(absl::string_view message);

}  // namespace telesym::crash
