#include "server/crash/describe.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/text.h"
#include "core/crash/grouping/fingerprint.h"
#include "core/crash/grouping/names.h"

namespace telesym::crash {
namespace {

// The API's enums have the same values, after their UNSPECIFIED.
template <typename Api, typename Own>
constexpr Api Renumber(Own value) {
  return static_cast<Api>(static_cast<int>(value) + 1);
}
static_assert(Renumber<v1::CrashKind>(Crash::Kind::kThreadDump) == v1::CrashKind_MAX);
static_assert(Renumber<v1::StackRole>(Thread::Role::kOther) == v1::StackRole_MAX);
static_assert(Renumber<v1::PcReading>(PcReading::Kind::kExtractedDexOffset) == v1::PcReading_MAX);

// The root cause of an exception, or a sanitizer's stack in the abort message, else the crashed
// thread, else an ANR's main thread.
std::optional<size_t> ToBlame(const Crash& crash) {
  std::optional<size_t> blamed;
  // A suppressed exception has causes of its own, which only indentation tells apart. "Caused by"
  // is a letter shorter than "Suppressed".
  size_t nested_from = SIZE_MAX;
  for (size_t i = 0; i < crash.threads.size(); ++i) {
    const Thread& thread = crash.threads[i];
    const size_t column = thread.exception ? thread.exception->position.body.begin : 0;
    if (thread.role == Thread::Role::kSuppressed) nested_from = std::min(nested_from, column - 1);
    if (thread.frames.empty()) continue;
    if (thread.role == Thread::Role::kOther && absl::StrContains(crash.abort_message, "Sanitizer"))
      return i;
    const bool main = crash.kind == Crash::Kind::kThreadDump && thread.name == "main";
    const bool cause = thread.role == Thread::Role::kCause && column < nested_from;
    if (!blamed || thread.crashed || main || cause) blamed = i;
  }
  return blamed;
}

}  // namespace

v1::PcReading ToApi(PcReading::Kind reading) { return Renumber<v1::PcReading>(reading); }

v1::Crash Describe(const Crash& crash) {
  v1::Crash out;
  out.set_kind(Renumber<v1::CrashKind>(crash.kind));
  out.set_report_line(crash.first_line);
  if (crash.architecture != Architecture::kOther) {
    out.set_architecture(std::string(ArchitectureName(crash.architecture)));
  }
  out.set_build_fingerprint(ValidUtf8(crash.build_fingerprint));
  out.set_android_version(crash.android_version.value_or(0));
  out.set_pid(crash.pid.value_or(0));
  out.set_process(ValidUtf8(crash.process));
  if (const std::optional<Signal>& signal = crash.signal) {
    out.mutable_signal()->set_number(signal->number);
    out.mutable_signal()->set_name(ValidUtf8(signal->name));
    out.mutable_signal()->set_code(ValidUtf8(signal->code_name));
    if (signal->fault_address) out.mutable_signal()->set_fault_address(*signal->fault_address);
  }
  out.set_cause(ValidUtf8(crash.cause));
  out.set_abort_message(ValidUtf8(crash.abort_message));
  for (const Thread& thread : crash.threads) {
    v1::CrashThread& stack = *out.add_threads();
    stack.set_role(Renumber<v1::StackRole>(thread.role));
    stack.set_name(ValidUtf8(thread.name));
    stack.set_tid(thread.tid.value_or(0));
    stack.set_crashed(thread.crashed);
    stack.set_unfinished(thread.unfinished);
    if (thread.exception)
      stack.mutable_exception()->set_message(ValidUtf8(thread.exception->message));
  }
  return out;
}

v1::ReportedFrame Describe(const Frame& frame) {
  v1::ReportedFrame out;
  if (frame.position) out.set_report_line(frame.position->line);
  if (const auto* java = std::get_if<JavaFrame>(&frame.code)) {
    out.set_symbol(ValidUtf8(absl::StrCat(java->class_name, ".", java->method)));
    return out;
  }
  const auto& native = std::get<NativeFrame>(frame.code);
  if (native.number) out.set_number(*native.number);
  out.set_pc(native.pc);
  out.set_path(ValidUtf8(native.path));
  out.set_member(ValidUtf8(native.member));
  if (native.offset) out.set_offset(*native.offset);
  out.set_id(ValidUtf8(native.build_id));
  out.set_symbol(ValidUtf8(native.symbol));
  if (native.symbol_offset.value_or(UINT64_MAX) <= UINT32_MAX) {
    out.set_symbol_offset(*native.symbol_offset);
  }
  return out;
}

void AddFingerprint(const Crash& report, v1::Crash& crash) {
  const std::optional<size_t> blamed = ToBlame(report);
  if (!blamed) return;
  const v1::CrashThread* thread = &crash.threads(*blamed);
  std::vector<StackEntry> stack;
  for (const v1::CrashFrame& frame : thread->frames()) {
    if (frame.runtime()) continue;
    const v1::ReportedFrame& reported = frame.reported();
    // A library is the same whether or not it was extracted from its APK.
    const absl::string_view path = reported.member().empty() || IsSystemPath(reported.path())
                                       ? reported.path()
                                       : reported.member();
    if (frame.frames().empty() && !frame.has_obfuscated()) {
      stack.push_back({reported.symbol(), path, reported.pc()});
    }
    for (const v1::Frame& source : frame.frames()) {
      stack.push_back({source.function(), path, reported.pc()});
    }
  }
  const std::string& exception = thread->exception().class_name();
  const bool overflowed = exception == "java.lang.StackOverflowError" ||
                          absl::StrContains(report.cause, "stack overflow");
  const Fingerprint fingerprint = FingerprintOf(exception, stack, overflowed);
  crash.set_fingerprint(fingerprint.digest);
  for (const std::string& part : fingerprint.parts) crash.add_fingerprint_parts(ValidUtf8(part));
  crash.set_fingerprint_provisional(fingerprint.provisional);
}

}  // namespace telesym::crash
