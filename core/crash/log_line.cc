#include "core/crash/log_line.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/crash/pattern.h"

namespace telesym::crash {
namespace {

// Web consoles indent with these.
constexpr absl::string_view kNoBreakSpace = "\xc2\xa0";

// With logcat's `year`, `zone`, `usec`, `epoch` and `monotonic` modifiers.
constexpr absl::string_view kTime =
    R"((?:(?:\d{4}-)?\d\d-\d\d \d\d:\d\d:\d\d\.\d+(?: [+-]\d{4})?:?|\d+\.\d+) +)";
constexpr absl::string_view kLevel = "(?-i:[VDIWEFA])";

// The groups of each pattern identify the writer.
std::optional<Groups> FindPrefix(absl::string_view text) {
  static const std::string kStart = absl::StrCat("^(?:", kTime, ")?");
  static const Pattern kPrefixes[] = {
      // threadtime, perhaps with a user ID
      Pattern(absl::StrCat(kStart, R"((?:\w+ +)?(\d+ +\d+) )", kLevel, " (.*?):(?: |$)")),
      // brief, tag and time
      Pattern(absl::StrCat(kStart, kLevel, R"(/([^:(]*)(\([ \w:]+\))?:)")),
      // long
      Pattern(absl::StrCat(R"(^\[ +)", kTime, R"((.*) \]$)")),
      // Android Studio, before and since Dolphin
      Pattern(absl::StrCat(kStart, R"((\d+-\d+)/\S* )", kLevel, "/([^:]*):")),
      Pattern(absl::StrCat(kStart, R"((\d+-\d+) +(?:[^\d ].*? )??)", kLevel, "(?: |$)")),
  };
  if (text.empty()) return std::nullopt;
  for (const Pattern& prefix : kPrefixes) {
    if (auto match = prefix.Find(text)) return match;
  }
  return std::nullopt;
}

}  // namespace

LogLine::LogLine(absl::string_view line) : text_(line) {
  if (absl::StrContains(line, '\x1b') || absl::StrContains(line, kNoBreakSpace)) Clean();
  message_ = absl::StripAsciiWhitespace(text_);
  if (!message_.empty() && message_.front() != '#') RemovePrefix();
  message_ = absl::StripAsciiWhitespace(message_);
}

void LogLine::Clean() {
  for (size_t i = 0; i < text_.size(); ++i) {
    const absl::string_view rest = text_.substr(i);
    if (absl::StartsWith(rest, "\x1b[")) {
      const size_t last = rest.find_first_not_of("0123456789;", 2);
      if (last == rest.npos) break;
      i += last;
      continue;
    }
    const bool blank = absl::StartsWith(rest, kNoBreakSpace);
    origins_.push_back(i);
    cleaned_ += blank ? ' ' : rest.front();
    if (blank) ++i;
  }
  text_ = cleaned_;
}

void LogLine::RemovePrefix() {
  // logcat's `thread` format, and `process`, which puts the tag last.
  static const Pattern kProcess(absl::StrCat("^", kLevel, R"(\(([ \w:]+)\))"));
  static const Pattern kTag(R"(  \(([\w.\- ]+)\)$)");
  // Studio leaves all but the level blank on a message's further lines.
  static const Pattern kLevelAlone(absl::StrCat("^", kLevel, "  "));
  if (const auto prefix = FindPrefix(message_)) {
    writer_ = absl::StrCat((*prefix)[1], "/", (*prefix)[2]);
    message_.remove_prefix((*prefix)[0].size());
  } else if (const auto process = kProcess.Find(message_)) {
    message_.remove_prefix((*process)[0].size());
    const Groups tag = kTag.Find(message_).value_or(Groups());
    message_.remove_suffix(tag[0].size());
    writer_ = absl::StrCat((*process)[1], "/", tag[1]);
  } else if (kLevelAlone.Find(message_)) {
    message_.remove_prefix(1);
  }
}

Span LogLine::Locate(absl::string_view part) const {
  const size_t begin = part.data() - text_.data();
  if (origins_.empty()) return {begin, begin + part.size()};
  return {origins_[begin], size_t{origins_[begin + part.size() - 1]} + 1};
}

}  // namespace telesym::crash
