#include "core/crash/heading.h"

#include "absl/strings/str_cat.h"

namespace telesym::crash {
namespace {

template <typename Kind>
struct Rule {
  Rule(Kind kind, absl::string_view expression) : kind(kind), pattern(expression) {}

  Kind kind;
  Pattern pattern;
};

}  // namespace

std::optional<Heading> FindHeading(absl::string_view message) {
  using enum Heading::Kind;
  // The first match wins. Most are not anchored, so that they are found after an unknown prefix.
  static const Rule<Heading::Kind> kRules[] = {
      {kAbortMessage, R"(\bAbort message: '(.*))"},
      {kBanner, R"((?:\*\*\* ){7}\*\*\*$)"},
      {kFingerprint, R"(\bBuild fingerprint: '([^']*)')"},
      {kAbi, R"((?:\bABI: '|\bos: \w+ arch: )(\w+)[' ])"},
      {kCommandLine, R"(\bCmd ?line: (\S+))"},
      {kIds, R"(\bpid: (\d+), (?:ppid: \d+, )?tid: (\d+)(?:, name:? (.*?))?(?: +>>> (.*) <<<)?$)"},
      {kSignal, R"((?:^|: |\] )signal (\d\d?) \((\w+)\), code (?:-?\d+ )?\(([\w?]+)[^)]*\))"
                R"((?:, fault addr (\w+))?)"},
      {kCause, R"((?:^|: |\] )(?-i:Cause): (.*))"},
      {kRegisters, R"(^(?:x0|r0|eax|rax) +[\da-f]{8})"},
      {kBacktrace, R"((?:^|: |\] )backtrace:$)"},
      {kNextThread, R"((?:--- ){7}---$)"},
      {kAllocation, R"(\ballocated (?:by thread (?:(\d+)|T\d+.* here)|here):$)"},
      {kDeallocation, R"(\b(?:deallocated|freed) (?:by thread (?:(\d+)|T\d+.* here)|here):$)"},
      {kSanitizer, R"(==(\d+)== ?(?:ERROR|WARNING): (\w+Sanitizer: .*))"},
      {kFlutterBuildId, R"((?:^|[^,] |\bloading_unit: 1, )build_id: '(\w+)')"},
      {kCrashlytics, R"(^Crashed: (.*))"},
      {kDumpStart, R"(----- pid (\d+) at .* -----$)"},
      {kDumpEnd, R"(----- end \d+ -----$)"},
      {kDumpThread, R"re("(.*)" (?:daemon )?(?:prio=\d|tid=\d|sysTid=(\d+)))re"},
      {kDumpTid, R"(\| sysTid=(\d+))"},
      {kFatalException, R"((?-i:\bFATAL EXCEPTION(?: IN SYSTEM PROCESS)?): (.*))"},
      {kJavaProcess, R"(\bProcess: (\S+), PID: (\d+)$)"},
      {kRecordStart, R"(\bbegin telesym crash record, version (\d+)\b)"},
      {kRecordEnd, R"(\bend telesym crash record, (complete|unfinished)\b)"},
      {kFrameCount, R"((?:^|: |\] )(\d{1,9}) total frames$)"},
      {kUnwindFailed, R"((?:^|: |\] )(?:Failed to unwind$|Unwind failed: tid = \d))"},
  };
  for (const auto& rule : kRules) {
    if (const auto groups = rule.pattern.Find(message)) return Heading{rule.kind, *groups};
  }
  return std::nullopt;
}

std::optional<ExceptionLine> FindException(absl::string_view message) {
  using enum ExceptionLine::Kind;
  constexpr absl::string_view kWord = R"([a-z_$\x80-\xff][\w$\x80-\xff]*)";
  constexpr absl::string_view kMessage = "(?::(?: (.*))?)?$";
  static const std::string kClass = absl::StrCat("((?:", kWord, R"(\.)*)", kWord, ")", kMessage);
  static const std::string kTelling =
      absl::StrCat("((?:", kWord, R"(\.)+[\w$]*(?-i:Exception|Error|Throwable)|)",
                   R"([\w$]+(?-i:Exception)))", kMessage);
  // The groups are the thread, the class and the message.
  static const Rule<ExceptionLine::Kind> kRules[] = {
      // Java 8 puts no blank after the colon.
      {kCircular, absl::StrCat(R"((?:^|[:\]]\s+)()\[CIRCULAR REFERENCE: ?((?:)", kWord, R"(\.)*)",
                               kWord, R"()(?:: (.*?))?\]?$)")},
      {kCause, absl::StrCat(R"((?:^|[:\]]\s+)()Caused by:? )", kClass)},
      {kSuppressed, absl::StrCat(R"((?:^|[:\]]\s+)()Suppressed: )", kClass)},
      {kLikely, absl::StrCat(R"re(\bException in thread "(.*?)" )re", kClass)},
      // Crashlytics, then Play Console.
      {kLikely, absl::StrCat("^()(?-i:(?:Non-fatal|Fatal) Exception:|Exception) ", kClass)},
      {kLikely, absl::StrCat("^()", kTelling)},
      {kPossible, absl::StrCat("^()((?:", kWord, R"(\.)+)", kWord, ")", kMessage)},
      // R8 moves classes out of their packages, and gives them names this short.
      {kPossible, R"(^()([a-z][\w$]{0,2}): (.*))"},
      {kLikely, absl::StrCat(R"([:\]]\s+())", kTelling)},
  };
  for (const auto& rule : kRules) {
    if (const auto groups = rule.pattern.Find(message)) {
      return ExceptionLine{rule.kind, (*groups)[1], (*groups)[2], (*groups)[3]};
    }
  }
  return std::nullopt;
}

}  // namespace telesym::crash
