#include "core/crash/crash_builder.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/crash/fields.h"

namespace telesym::crash {
namespace {

using Role = Thread::Role;
using Shape = FrameLine::Shape;
using enum Heading::Kind;

Architecture ArchitectureOf(absl::string_view abi) {
  const std::string name = absl::AsciiStrToLower(abi);
  // Dart's names.
  if (name == "x64") return Architecture::kX86_64;
  if (name == "ia32") return Architecture::kX86;
  for (const Architecture known : {Architecture::kArm, Architecture::kArm64, Architecture::kX86,
                                   Architecture::kX86_64, Architecture::kRiscv64}) {
    if (name == ArchitectureName(known)) return known;
  }
  return Architecture::kOther;
}

std::optional<uint32_t> NumberOf(const FrameLine& frame) {
  const auto* native = std::get_if<NativeFrame>(&frame.code);
  return native != nullptr ? native->number : std::nullopt;
}

}  // namespace

bool CrashBuilder::EndsAbortMessage(const Heading& heading) {
  return heading.kind == kBanner || heading.kind == kRegisters || heading.kind == kBacktrace ||
         heading.kind == kNextThread || heading.kind == kRecordStart;
}

bool CrashBuilder::Accepts(const Heading& heading) const {
  if (in_abort_message_ && heading.kind != kBanner && heading.kind != kRecordStart) return true;
  switch (heading.kind) {
    case kBanner:
    case kDumpStart:
    case kFatalException:
    case kSanitizer:
    case kCrashlytics:
    case kRecordStart:
      return false;
    case kFingerprint:
      return !has_frames_ && crash_.build_fingerprint.empty();
    case kSignal:
      return !has_frames_ && !crash_.signal;
    case kAbi:
    case kAbortMessage:
    case kFlutterBuildId:
    case kJavaProcess:
      return !has_frames_;
    case kIds:
    case kBacktrace:
      return !own_ || crash_.threads[*own_].frames.empty();
    case kDumpThread:
      return crash_.kind == Crash::Kind::kThreadDump || crash_.threads.empty();
    default:
      return true;
  }
}

bool CrashBuilder::Restarts(const FrameLine& frame) const {
  const auto number = NumberOf(frame);
  return number && last_number_ && (*number == 0 || *number < *last_number_);
}

bool CrashBuilder::Accepts(const FrameLine& frame) const {
  if (in_abort_message_) return true;
  if (has_frames_ && is_record_ != (frame.shape == Shape::kRecord)) return false;
  // A backtrace with no heading may be another device's, and must not inherit this one's version.
  if (Restarts(frame)) return frame.shape == Shape::kSanitizer || unmarked_threads_;
  return !(NumberOf(frame) && !last_number_ && crash_.exception && !thread().frames.empty());
}

Thread& CrashBuilder::StartStack(Role role) {
  current_ = crash_.threads.size();
  last_number_.reset();
  Thread& thread = crash_.threads.emplace_back();
  thread.role = role;
  if (role == Role::kThread) {
    own_ = current_;
    code_ = {};
    frame_count_ = 0;
    thread.crashed = !std::exchange(has_thread_, true) && crash_.kind != Crash::Kind::kThreadDump;
  }
  return thread;
}

Thread& CrashBuilder::OwnThread() {
  if (!own_) return StartStack(Role::kThread);
  if (std::exchange(current_, own_) != own_) last_number_.reset();
  return crash_.threads[*own_];
}

void CrashBuilder::AddIds(const Groups& groups) {
  // Play Console hides both IDs behind zeros.
  const auto id = [](absl::string_view text) { return text == "0" ? std::nullopt : Decimal(text); };
  if (!crash_.pid) crash_.pid = id(groups[1]);
  if (crash_.process.empty()) crash_.process = std::string(groups[4]);
  Thread& thread = OwnThread();
  thread.tid = id(groups[2]);
  thread.name = std::string(groups[3]);
}

void CrashBuilder::Add(const Heading& heading) {
  const Groups& groups = heading.groups;
  if (EndsAbortMessage(heading)) in_abort_message_ = false;
  // What a message quotes may head a stack, but says nothing about this crash.
  if (in_abort_message_ && heading.kind != kAllocation && heading.kind != kDeallocation) return;
  switch (heading.kind) {
    case kFingerprint:
      SetFingerprint(groups[1], crash_);
      break;
    case kAbi:
      crash_.architecture = ArchitectureOf(groups[1]);
      break;
    case kCommandLine:
      if (crash_.process.empty()) crash_.process = std::string(groups[1]);
      break;
    case kIds:
      AddIds(groups);
      break;
    case kSignal:
      crash_.signal = {static_cast<int>(*Decimal(groups[1])), std::string(groups[2]),
                       std::string(groups[3]), Hex(groups[4])};
      break;
    case kCause:
      if (crash_.cause.empty()) crash_.cause = std::string(groups[1]);
      break;
    case kAbortMessage: {
      absl::string_view text = groups[1];
      had_abort_message_ = true;
      in_abort_message_ = !absl::ConsumeSuffix(&text, "'");
      crash_.abort_message = std::string(text);
      break;
    }
    case kBacktrace:
      OwnThread();
      break;
    case kNextThread:
      // The crashed thread is the one before the first separator, even if the paste omits it.
      has_thread_ = true;
      StartStack(Role::kThread);
      break;
    case kAllocation:
    case kDeallocation:
      StartStack(heading.kind == kAllocation ? Role::kAllocation : Role::kDeallocation).tid =
          Decimal(groups[1]);
      break;
    case kSanitizer:
      crash_.pid = Decimal(groups[1]);
      crash_.cause = std::string(groups[2]);
      OwnThread();
      break;
    case kFlutterBuildId:
      flutter_build_id_ = BuildId(groups[1]);
      break;
    case kCrashlytics:
      unmarked_threads_ = true;
      OwnThread().name = std::string(groups[1]);
      break;
    case kDumpStart:
      crash_.kind = Crash::Kind::kThreadDump;
      crash_.pid = Decimal(groups[1]);
      break;
    case kDumpThread:
      crash_.kind = Crash::Kind::kThreadDump;
      StartStack(Role::kThread).name = std::string(groups[1]);
      OwnThread().tid = Decimal(groups[2]);
      break;
    case kDumpTid:
      OwnThread().tid = Decimal(groups[1]);
      break;
    case kFatalException:
      crash_.kind = Crash::Kind::kJava;
      OwnThread().name = std::string(groups[1]);
      break;
    case kJavaProcess:
      crash_.kind = Crash::Kind::kJava;
      crash_.process = std::string(groups[1]);
      crash_.pid = Decimal(groups[2]);
      break;
    case kRecordStart:
    case kUnwindFailed:
      // Only its last line shows that a record is whole.
      OwnThread().unfinished = true;
      break;
    case kRecordEnd:
      if (is_record_) {
        // A log may have dropped lines.
        const bool all = last_number_ && *last_number_ + 1 == thread().frames.size();
        OwnThread().unfinished = !all || !absl::EqualsIgnoreCase(groups[1], "complete");
      }
      break;
    case kFrameCount:
      if (own_ && crash_.threads[*own_].frames.empty()) {
        frame_count_ = *Decimal(groups[1]);
        OwnThread().unfinished = frame_count_ > 0;
      }
      break;
    case kBanner:
    case kRegisters:
    case kDumpEnd:
      break;
  }
}

void CrashBuilder::Add(FrameLine frame, const TextPosition& position) {
  if (crash_.threads.empty() && std::holds_alternative<JavaFrame>(frame.code) && !IsNative() &&
      crash_.kind == Crash::Kind::kNative) {
    crash_.kind = Crash::Kind::kJava;
  }
  const bool quoted = in_abort_message_ || (had_abort_message_ && frame.shape == Shape::kSanitizer);
  if (quoted && current_ == own_) {
    StartStack(Role::kOther);
  } else if (Restarts(frame)) {
    StartStack(unmarked_threads_ ? Role::kThread : Role::kOther);
  } else if (!current_) {
    OwnThread();
  }
  if (const auto number = NumberOf(frame)) last_number_ = number;
  if (frame.shape == Shape::kFlutter)
    std::get<NativeFrame>(frame.code).build_id = flutter_build_id_;
  has_frames_ = true;
  Thread& thread = crash_.threads[*current_];
  thread.frames.push_back({std::move(frame.code), position});
  if (current_ == own_ && frame_count_ > 0) thread.unfinished = thread.frames.size() < frame_count_;
  is_record_ = frame.shape == Shape::kRecord;
  if (is_record_) thread.unfinished = true;
}

bool CrashBuilder::AddOther(absl::string_view message) {
  if (crash_.kind != Crash::Kind::kNative || in_abort_message_ || !own_) return false;
  return code_.Read(message, crash_.threads[*own_]);
}

void CrashBuilder::Add(Exception exception, Role role, absl::string_view thread_name) {
  crash_.kind = Crash::Kind::kJava;
  if (role == Role::kThread) crash_.exception = exception;
  // Unity reports a native crash as an Error whose message is a tombstone.
  if (const auto heading = FindHeading(exception.message); heading && heading->kind == kSignal) {
    Add(*heading);
  }
  Thread& thread = role == Role::kThread ? OwnThread() : StartStack(role);
  if (!thread_name.empty()) thread.name = std::string(thread_name);
  thread.exception = std::move(exception);
}

void CrashBuilder::ContinueAbortMessage(absl::string_view line) {
  // A log's own blank lines cannot be told from the message's.
  if (line.empty()) return;
  in_abort_message_ = !absl::ConsumeSuffix(&line, "'");
  absl::StrAppend(&crash_.abort_message, "\n", line);
}

}  // namespace telesym::crash
