#include "core/r8/syntax.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

namespace telesym::r8 {
namespace {

constexpr size_t kNone = absl::string_view::npos;

bool IsNameSize(absl::string_view name) {
  return !name.empty() && name.size() <= format::kMaxNameSize;
}

bool IsClassName(absl::string_view name) {
  return IsNameSize(name) && std::none_of(name.begin(), name.end(), [](unsigned char c) {
           return c <= ' ' || c == '(' || c == ')' || c == ':' || c == '>';
         });
}

// Each of these also consumes the blanks that follow.
bool ConsumeColon(absl::string_view& text) {
  if (!absl::ConsumePrefix(&text, ":")) return false;
  text = absl::StripLeadingAsciiWhitespace(text);
  return true;
}

bool ConsumeNumber(absl::string_view& text, uint32_t& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text = absl::StripLeadingAsciiWhitespace(text.substr(end - text.data()));
  return error == std::errc() && number <= format::kMaxLine;
}

// "a:b" or "a". Some tools write a range backwards.
bool ConsumeRange(absl::string_view& text, format::LineRange& range) {
  uint32_t first = 0;
  if (!ConsumeNumber(text, first)) return false;
  uint32_t last = first;
  if (ConsumeColon(text) && !ConsumeNumber(text, last)) return false;
  range = {std::min(first, last), std::max(first, last)};
  return true;
}

// Returns the problem, or null.
const char* ParseMember(absl::string_view text, MemberLine& member) {
  constexpr const char* kBadRange = "a line range is not two numbers below 2^31";
  if (!text.empty() && absl::ascii_isdigit(text[0]) &&
      !(ConsumeRange(text, member.lines) && ConsumeColon(text))) {
    return kBadRange;
  }
  const size_t arrow = text.rfind("->");
  if (arrow == kNone) return "it has no \"->\"";
  member.obfuscated = absl::StripLeadingAsciiWhitespace(text.substr(arrow + 2));
  text = absl::StripTrailingAsciiWhitespace(text.substr(0, arrow));

  const size_t open = text.find('(');
  const absl::string_view head = text.substr(0, open);
  const size_t blank = std::min(head.find(' '), head.find('\t'));
  if (blank == kNone) return "a member needs a type and a name";
  member.name = absl::StripAsciiWhitespace(head.substr(blank));
  if (const size_t dot = member.name.rfind('.'); dot != kNone) {
    member.class_name = member.name.substr(0, dot);
    member.name.remove_prefix(dot + 1);
  }
  if (!IsNameSize(member.name) || !IsNameSize(member.obfuscated) ||
      member.class_name.size() > format::kMaxNameSize) {
    return "a name is missing or longer than 4096 bytes";
  }
  if (open == kNone && !member.lines.present()) {
    member.is_field = true;
    return nullptr;
  }

  const size_t close = text.find(')', open);
  if (close == kNone) return "a method's parentheses are missing";
  member.signature = text.substr(0, close + 1);
  text = absl::StripLeadingAsciiWhitespace(text.substr(close + 1));
  if (ConsumeColon(text) && !ConsumeRange(text, member.original_lines)) return kBadRange;
  return text.empty() ? nullptr : "there is stray text after the arguments";
}

}  // namespace

std::optional<ClassLine> ParseClassLine(absl::string_view line) {
  if (!absl::ConsumeSuffix(&line, ":")) return std::nullopt;
  const size_t arrow = line.find("->");
  if (arrow == kNone) return std::nullopt;
  const ClassLine names = {absl::StripAsciiWhitespace(line.substr(0, arrow)),
                           absl::StripAsciiWhitespace(line.substr(arrow + 2))};
  if (!IsClassName(names.original) || !IsClassName(names.obfuscated)) return std::nullopt;
  return names;
}

MemberLine ParseMemberLine(absl::string_view line) {
  MemberLine member;
  member.problem = ParseMember(line, member);
  return member;
}

}  // namespace telesym::r8
