// What a crash report says, whatever form it came in. Every string is the report's own, and may
// hold any bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/base/architecture.h"

namespace telesym::crash {

inline constexpr size_t kMaxReportSize = 16 << 20;
inline constexpr size_t kMaxReportLines = 500'000;
inline constexpr size_t kMaxLineSize = 64 << 10;
// Counts frames, and the lines or messages that describe their threads and crashes.
inline constexpr size_t kMaxRecords = 100'000;

// The bytes [begin, end) of a decoded line.
struct Span {
  size_t begin = 0;
  size_t end = 0;

  absl::string_view In(absl::string_view line) const { return line.substr(begin, end - begin); }
};

// Where a frame or an exception is in a text report.
struct TextPosition {
  // From 1.
  uint64_t line = 0;
  // All that precedes the body: colours, the log's prefix, indentation, `native: `, `Caused by: `.
  Span prefix;
  // A frame from its `#` or `at` to its end, or the name of an exception's class.
  Span body;
};

// What a frame's shape says about its pc.
enum class PcKind : uint8_t {
  // `#00 pc`: the meaning depends on the Android version. See PcReadings.
  kTombstone,
  // The address as linked: sanitizers, Flutter, Unity and the agent's crash record.
  kVirtualAddress,
  // A run-time address with no mapping to go with it.
  kAbsolute,
};

// What holds a frame's code.
enum class Backing : uint8_t {
  kFile,
  // A DEX file that ART inflated from the archive at `path`.
  kExtractedDex,
  // JIT code, anonymous memory, the vDSO, or nothing known.
  kNone,
};

// A frame with a pc. ART's interpreted and compiled methods appear in this form too.
struct NativeFrame {
  // The number after `#`, or the place in a protobuf backtrace.
  std::optional<uint32_t> number;
  uint64_t pc = 0;
  PcKind pc_kind = PcKind::kTombstone;
  // The pc is after a call, and has yet to be stepped back into it.
  bool return_address = false;
  Backing backing = Backing::kNone;
  // Flutter gives none. Unity's `libunity` is given as `libunity.so`.
  std::string path;
  // What follows `!`: a soname or a path in the archive. `libc.so!libc.so` names no archive.
  std::string member;
  // The path was followed by `(deleted)`.
  bool deleted = false;
  // The line ends inside parentheses, so the fields below may be missing.
  bool cut_short = false;
  std::optional<uint64_t> offset;
  std::string symbol;
  std::optional<uint64_t> symbol_offset;
  // Lower-case hex, or empty. A crash record may have any other kind of module ID.
  std::string build_id;

  bool operator==(const NativeFrame&) const = default;
};

struct JavaFrame {
  // The `loader/module@version` before the class, if any.
  std::string module;
  std::string class_name;
  std::string method;
  // As printed, so also `Native Method`, `Unknown Source` or nothing.
  std::string file;
  std::optional<int64_t> line;

  bool operator==(const JavaFrame&) const = default;
};

struct Frame {
  std::variant<NativeFrame, JavaFrame> code;
  // Absent in a protobuf tombstone.
  std::optional<TextPosition> position;
};

struct Exception {
  std::string class_name;
  // Its first line.
  std::string message;
  TextPosition position;
};

// Bytes of code from "memory near pc".
struct CodeDump {
  // Where they start, relative to the pc of the thread's first frame.
  int64_t distance = 0;
  std::string bytes;

  bool operator==(const CodeDump&) const = default;
};

// A thread, or another stack that the report shows.
struct Thread {
  enum class Role : uint8_t {
    kThread,
    kCause,
    kSuppressed,
    kAllocation,
    kDeallocation,
    // Quoted in an abort message, or one of a sanitizer's further stacks.
    kOther,
  };

  Role role = Role::kThread;
  std::string name;
  // The kernel's ID, never ART's or a sanitizer's own number.
  std::optional<uint64_t> tid;
  // True of at most one thread in a crash, and of none in a thread dump.
  bool crashed = false;
  // The exception whose stack this is.
  std::optional<Exception> exception;
  // Innermost first.
  std::vector<Frame> frames;
  // The report says that the stack goes on past its last frame.
  bool unfinished = false;
  // One for each run of bytes that the device could read.
  std::vector<CodeDump> code;
};

struct Signal {
  int number = 0;
  // Such as SIGSEGV and SEGV_MAPERR.
  std::string name;
  std::string code_name;
  std::optional<uint64_t> fault_address;
};

struct Crash {
  enum class Kind : uint8_t { kNative, kJava, kThreadDump };

  Kind kind = Kind::kNative;
  // 0 in a protobuf tombstone.
  uint64_t first_line = 0;
  Architecture architecture = Architecture::kOther;
  std::string build_fingerprint;
  // The major version.
  std::optional<int> android_version;
  std::optional<uint64_t> pid;
  std::string process;
  std::optional<Signal> signal;
  // The outermost exception.
  std::optional<Exception> exception;
  // The likeliest cause by the device's account, or a sanitizer's finding.
  std::string cause;
  // From text, without indentation or blank lines.
  std::string abort_message;
  // In the report's order; of a protobuf tombstone, the crashed thread is first.
  std::vector<Thread> threads;
};

struct Report {
  std::vector<Crash> crashes;
  std::vector<std::string> warnings;
};

}  // namespace telesym::crash
