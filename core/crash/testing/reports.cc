#include "core/crash/testing/reports.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace telesym::crash {
namespace {

// The fields that are set, with blanks between.
class Words {
 public:
  template <typename... Parts>
  void Add(bool present, const Parts&... parts) {
    if (present) words_.push_back(absl::StrCat(parts...));
  }
  void Text(absl::string_view label, absl::string_view text) { Add(!text.empty(), label, text); }
  template <typename T>
  void Number(absl::string_view label, std::optional<T> number) {
    Add(number.has_value(), label, number.value_or(0));
  }
  std::string Join() const { return absl::StrJoin(words_, " "); }

 private:
  std::vector<std::string> words_;
};

std::string Heading(const Crash& crash) {
  constexpr const char* kKinds[] = {"native", "java", "dump"};
  Words words;
  words.Text("", kKinds[static_cast<int>(crash.kind)]);
  words.Add(crash.architecture != Architecture::kOther, ArchitectureName(crash.architecture));
  words.Number("android=", crash.android_version);
  words.Number("pid=", crash.pid);
  words.Text("", crash.process);
  if (const auto& signal = crash.signal) {
    words.Add(true, "signal=", signal->number, ",", signal->name, ",", signal->code_name,
              signal->fault_address ? absl::StrCat(",", *signal->fault_address) : "");
  }
  if (crash.exception) words.Text("", crash.exception->class_name);
  words.Text("cause=", crash.cause);
  words.Text("abort=", crash.abort_message);
  return words.Join();
}

std::string Heading(const Thread& thread) {
  constexpr const char* kRoles[] = {"thread",     "cause",        "suppressed",
                                    "allocation", "deallocation", "other"};
  Words words;
  words.Text("", kRoles[static_cast<int>(thread.role)]);
  words.Add(thread.crashed, "crashed");
  words.Add(thread.unfinished, "unfinished");
  words.Add(!thread.name.empty(), "'", thread.name, "'");
  words.Number("tid=", thread.tid);
  if (const auto& exception = thread.exception) {
    words.Add(true, exception->class_name, "(", exception->message, ")");
  }
  return words.Join();
}

}  // namespace

std::string Describe(const Frame& frame) {
  Words words;
  if (const auto* java = std::get_if<JavaFrame>(&frame.code)) {
    words.Add(!java->module.empty(), java->module, "/");
    words.Add(true, java->class_name, " ", java->method, " '", java->file, "'");
    words.Number("", java->line);
    return words.Join();
  }
  const auto& native = std::get<NativeFrame>(frame.code);
  words.Number("#", native.number);
  words.Add(true, absl::Hex(native.pc));
  words.Add(native.return_address, "return");
  words.Add(native.pc_kind == PcKind::kVirtualAddress, "virtual");
  words.Add(native.pc_kind == PcKind::kAbsolute, "absolute");
  words.Add(native.backing == Backing::kNone, "nofile");
  words.Add(native.backing == Backing::kExtractedDex, "extracted");
  words.Text("", native.path);
  words.Text("member=", native.member);
  words.Add(native.deleted, "deleted");
  words.Add(native.cut_short, "cut");
  words.Add(native.offset.has_value(), "offset=", absl::Hex(native.offset.value_or(0)));
  words.Text("symbol=", native.symbol);
  words.Number("+", native.symbol_offset);
  words.Text("id=", native.build_id);
  return words.Join();
}

std::string Describe(const Report& report) {
  std::string text;
  for (const Crash& crash : report.crashes) {
    absl::StrAppend(&text, Heading(crash), "\n");
    for (const Thread& thread : crash.threads) {
      absl::StrAppend(&text, " ", Heading(thread), "\n");
      for (const Frame& frame : thread.frames) absl::StrAppend(&text, "  ", Describe(frame), "\n");
    }
  }
  return text;
}

}  // namespace telesym::crash
