#include "core/r8/trace_line.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"

namespace telesym::r8 {
namespace {

constexpr size_t kNone = absl::string_view::npos;

// The longest name, with its dots, that `text` starts with.
absl::string_view LeadingName(absl::string_view text) {
  if (text.empty() || absl::ascii_isdigit(text[0])) return {};
  return text.substr(0, text.find_first_of(" \t\r\n\f\v[];:()<>"));
}

absl::string_view WithoutColourReset(absl::string_view line) {
  return absl::StripSuffix(absl::StripSuffix(line, "\r"), "\x1b[0m");
}

// A trace copied from a web page has no-break spaces.
absl::string_view WithoutTrailingBlanks(absl::string_view text) {
  do {
    text = absl::StripTrailingAsciiWhitespace(text);
  } while (absl::ConsumeSuffix(&text, "\u00a0"));
  return text;
}

// The line up to the parenthesis that would close a frame. After it may come Logback's "~[jar]" or
// the "  (tag)" of logcat's `process` format.
std::optional<absl::string_view> BeforeClosingParenthesis(absl::string_view line) {
  line = WithoutTrailingBlanks(WithoutColourReset(line));
  if (absl::EndsWith(line, "]")) {
    line = WithoutTrailingBlanks(line.substr(0, line.rfind("~[")));
  } else if (const size_t tag = line.rfind(")  ("); tag != kNone && absl::EndsWith(line, ")")) {
    line = line.substr(0, tag + 1);
  }
  if (!absl::ConsumeSuffix(&line, ")")) return std::nullopt;
  return line;
}

// A file's name may hold colons and parentheses.
void ParseLocation(absl::string_view text, ObfuscatedFrame& frame) {
  frame.source_file = text;
  const size_t colon = text.find_last_not_of("0123456789");
  int32_t line = 0;
  if (colon != kNone && text[colon] == ':' && absl::SimpleAtoi(text.substr(colon + 1), &line)) {
    frame.source_file = text.substr(0, colon);
    frame.line = line;
  }
}

// `at` is where the word "at" is in `text`, which ends before the closing parenthesis.
std::optional<FrameLine> ParseFrameAt(absl::string_view text, size_t at) {
  const absl::string_view call = absl::StripLeadingAsciiWhitespace(text.substr(at + 2));
  absl::string_view name = LeadingName(call);
  for (const absl::string_view special : {"<init>", "<clinit>"}) {
    if (absl::EndsWith(name, ".") && absl::StartsWith(call.substr(name.size()), special)) {
      name = call.substr(0, name.size() + special.size());
    }
  }
  absl::string_view location = absl::StripLeadingAsciiWhitespace(call.substr(name.size()));
  const size_t dot = name.rfind('.');
  if (dot == kNone || dot == 0 || dot + 1 == name.size() || !absl::ConsumePrefix(&location, "(")) {
    return std::nullopt;
  }
  // The JVM puts "loader/module/" before the class.
  const size_t class_start = name.rfind('/', dot) + 1;
  FrameLine parts;
  parts.prefix = text.substr(0, at);
  parts.keyword = text.substr(at, text.size() - call.size() + class_start - at);
  parts.frame.class_name = name.substr(class_start, dot - class_start);
  parts.frame.method = name.substr(dot + 1);
  parts.opening = call.substr(name.size(), call.size() - name.size() - location.size());
  ParseLocation(location, parts.frame);
  return parts;
}

// The name that `text` starts with, if the end, a colon or a bracket follows it.
absl::string_view LeadingClass(absl::string_view text) {
  const absl::string_view name = LeadingName(text);
  const absl::string_view rest = text.substr(name.size());
  return rest.empty() || rest[0] == ':' || rest[0] == ']' ? name : absl::string_view();
}

// The class that follows a colon or a quotation mark at `mark`, and blanks.
absl::string_view ClassAfterMark(absl::string_view line, size_t mark) {
  if (mark + 1 >= line.size() || (line[mark] != ':' && line[mark] != '"') ||
      !absl::ascii_isspace(line[mark + 1])) {
    return {};
  }
  return LeadingClass(absl::StripLeadingAsciiWhitespace(line.substr(mark + 1)));
}

}  // namespace

std::optional<FrameLine> ParseFrameLine(absl::string_view line) {
  const std::optional<absl::string_view> text = BeforeClosingParenthesis(line);
  if (!text) return std::nullopt;
  for (size_t at = text->find("at"); at != kNone; at = text->find("at", at + 2)) {
    const bool in_word = at > 0 && (absl::ascii_isalnum(line[at - 1]) || line[at - 1] == '_');
    if (in_word || !absl::ascii_isspace(line[at + 2])) continue;
    if (std::optional<FrameLine> parts = ParseFrameAt(*text, at)) {
      parts->suffix = line.substr(text->size());
      return parts;
    }
  }
  return std::nullopt;
}

absl::string_view FindThrownClass(absl::string_view line) {
  line = WithoutColourReset(line);
  const absl::string_view first = LeadingClass(line);
  absl::string_view found = first.empty() ? first : ClassAfterMark(line, first.size());
  if (!found.empty() && first != "Suppressed") found = first;
  for (size_t mark = line.size(); found.empty() && mark > 0;) found = ClassAfterMark(line, --mark);
  if (found.empty()) found = first;
  return found == "Suppressed" ? absl::string_view() : found.substr(found.rfind('/') + 1);
}

// Each prefix starts with a time or with the priority's letter: "E/Tag( 7): ",
// "01-02 03:04:05.678 7 7 E Tag: " or, in Android Studio, "2024-01-02 … Tag  app  E  ".
std::optional<absl::string_view> AfterLogPrefix(absl::string_view line) {
  line = absl::StripLeadingAsciiWhitespace(line);
  const size_t end = !line.empty() && absl::ascii_isdigit(line[0]) ? line.size() : 1;
  for (size_t i = 0; i < end && i + 1 < line.size(); ++i) {
    if ((i > 0 && line[i - 1] != ' ') || !absl::StrContains("VDIWEFA", line[i]) ||
        (line[i + 1] != ' ' && line[i + 1] != '/')) {
      continue;
    }
    absl::string_view rest = line.substr(i + 1);
    if (absl::ConsumePrefix(&rest, "  ")) return rest;
    const size_t colon = rest.find(": ");
    if (colon == kNone) break;
    return rest.substr(colon + 2);
  }
  return std::nullopt;
}

}  // namespace telesym::r8
