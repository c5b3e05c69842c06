#include "server/crash/crash_text.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "core/base/text.h"

namespace telesym::crash {
namespace {

using Frames = google::protobuf::RepeatedPtrField<v1::Frame>;

// The marks are in brackets because "at a.c:3 (inlined)" has the form of a Java frame.
void AppendChain(absl::string_view prefix, const v1::CrashFrame& frame, const Frames& chain,
                 std::string& text) {
  for (const v1::Frame& source : chain) {
    const bool outermost = &source == &*chain.rbegin();
    absl::StrAppend(&text, prefix, source.function().empty() ? "??" : Printable(source.function()));
    if (outermost && source.line() == 0 && frame.kind() == v1::CODE_KIND_NATIVE) {
      absl::StrAppend(&text, "+0x", absl::Hex(frame.function_offset()));
    }
    if (!source.file().empty()) absl::StrAppend(&text, " at ", Printable(source.file()));
    if (source.line() != 0)
      absl::StrAppend(&text, source.file().empty() ? " at ?:" : ":", source.line());
    if (source.line() != 0 && source.column() != 0) absl::StrAppend(&text, ":", source.column());
    if (!outermost) text += " [inlined]";
    if (outermost && frame.has_dex_pc()) absl::StrAppend(&text, " [dex pc ", frame.dex_pc(), "]");
    if (source.nearest()) text += " [nearest symbol]";
    if (source.folded()) text += " [folded]";
    if (frame.ambiguous() && frame.alternatives().empty()) text += " [ambiguous]";
    if (frame.inferred()) text += " [inferred]";
    if (frame.reading_assumed()) text += " [reading assumed]";
    text += '\n';
  }
}

std::string FrameLine(const v1::ReportedFrame& frame, int width) {
  std::string text =
      absl::StrFormat("#%02d pc %0*x  %s", frame.number(), width, frame.pc(), frame.path());
  if (!frame.member().empty()) absl::StrAppend(&text, "!", frame.member());
  if (frame.offset() != 0) absl::StrAppend(&text, " (offset 0x", absl::Hex(frame.offset()), ")");
  if (!frame.symbol().empty()) {
    absl::StrAppend(&text, " (", frame.symbol(), "+", frame.symbol_offset(), ")");
  }
  if (!frame.id().empty()) absl::StrAppend(&text, " (BuildId: ", frame.id(), ")");
  return text;
}

}  // namespace

std::string SourceLines(absl::string_view prefix, const v1::CrashFrame& frame) {
  std::string text;
  if (frame.status() != v1::FRAME_STATUS_OK && !frame.has_obfuscated() && !frame.has_dex_pc()) {
    return text;
  }
  AppendChain(absl::StrCat(prefix, "    "), frame, frame.frames(), text);
  for (const v1::FrameChain& chain : frame.alternatives()) {
    AppendChain(absl::StrCat(prefix, "    <OR> "), frame, chain.frames(), text);
  }
  return text;
}

std::string TombstoneText(const v1::Crash& crash) {
  constexpr absl::string_view kIndent = "      ";
  const int width = crash.architecture() == "arm" || crash.architecture() == "x86" ? 8 : 16;
  std::string text;
  const auto line = [&](const auto&... parts) {
    absl::StrAppend(&text, Printable(absl::StrCat(parts...)), "\n");
  };
  const auto ids = [&](const v1::CrashThread& thread) {
    line("pid: ", crash.pid(), ", tid: ", thread.tid(), ", name: ", thread.name(), "  >>> ",
         crash.process(), " <<<");
  };
  line("*** *** *** *** *** *** *** *** *** *** *** *** *** *** *** ***");
  line("Build fingerprint: '", crash.build_fingerprint(), "'");
  line("ABI: '", crash.architecture(), "'");
  if (!crash.threads().empty() && crash.threads(0).crashed()) ids(crash.threads(0));
  if (const v1::CrashSignal& signal = crash.signal(); crash.has_signal()) {
    line("signal ", signal.number(), " (", signal.name(), "), code (", signal.code(),
         "), fault addr ",
         signal.has_fault_address() ? absl::StrFormat("0x%x", signal.fault_address()) : "--------");
  }
  if (!crash.cause().empty()) line("Cause: ", crash.cause());
  if (!crash.abort_message().empty()) {
    const std::string message = absl::StrCat("Abort message: '", crash.abort_message(), "'");
    for (const absl::string_view part : absl::StrSplit(message, '\n')) line(part);
  }
  for (const v1::CrashThread& thread : crash.threads()) {
    line("");
    if (thread.role() != v1::STACK_ROLE_THREAD) {
      line(thread.role() == v1::STACK_ROLE_DEALLOCATION ? "deallocated" : "allocated",
           " by thread ", thread.tid(), ":");
    } else {
      if (!thread.crashed()) {
        line("--- --- --- --- --- --- --- --- --- --- --- --- --- --- --- ---");
        ids(thread);
      }
      line("backtrace:");
    }
    for (const v1::CrashFrame& frame : thread.frames()) {
      line(kIndent, FrameLine(frame.reported(), width));
      text += SourceLines(kIndent, frame);
    }
  }
  return text;
}

}  // namespace telesym::crash
