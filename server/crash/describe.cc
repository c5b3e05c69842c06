#include "server/crash/describe.h"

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

// The root cause of an exception, else the crashed thread, else an ANR's main thread.
const v1::CrashThread* ToBlame(const v1::Crash& crash) {
  const v1::CrashThread* blamed = nullptr;
  bool suppressed = false;
  for (const v1::CrashThread& thread : crash.threads()) {
    // A suppressed exception has causes of its own, which only indentation tells apart.
    suppressed |= thread.role() == v1::STACK_ROLE_SUPPRESSED;
    if (thread.frames().empty()) continue;
    const bool main = crash.kind() == v1::CRASH_KIND_THREAD_DUMP && thread.name() == "main";
    const bool cause = thread.role() == v1::STACK_ROLE_CAUSE && !suppressed;
    if (blamed == nullptr || thread.crashed() || main || cause) blamed = &thread;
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

void AddFingerprint(v1::Crash& crash) {
  const v1::CrashThread* thread = ToBlame(crash);
  if (thread == nullptr) return;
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
  const Fingerprint fingerprint = FingerprintOf(thread->exception().class_name(), stack);
  crash.set_fingerprint(fingerprint.digest);
  for (const std::string& part : fingerprint.parts) crash.add_fingerprint_parts(ValidUtf8(part));
  crash.set_fingerprint_provisional(fingerprint.provisional);
}

}  // namespace telesym::crash
