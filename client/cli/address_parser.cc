#include "client/cli/address_parser.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "core/base/status_macros.h"

namespace telesym::cli {
namespace {

constexpr char kBlanks[] = " \t\f\v\r\n";
constexpr char kSeparators[] = " \t\f\v\r\n,;";
// What surrounds the items of a list in JSON, Python, CSV or a kernel's log.
constexpr char kWrappers[] = "\"'[]<>(){}";

// Undoes what word processors, web pages and DOS add.
std::string Plain(absl::string_view text) {
  if (std::ranges::all_of(text, absl::ascii_isprint)) return std::string(text);
  return absl::StrReplaceAll(text, {{"\u00a0", " "},
                                    {"\u202f", " "},
                                    {"\u3000", " "},
                                    {"\u2018", "'"},
                                    {"\u2019", "'"},
                                    {"\u201c", "'"},
                                    {"\u201d", "'"},
                                    {"\u200b", ""},
                                    {"\ufeff", ""},
                                    {"\x1a", ""}});
}

std::vector<absl::string_view> Words(absl::string_view text) {
  std::vector<absl::string_view> words;
  for (absl::string_view word : absl::StrSplit(text, absl::ByAnyChar(kSeparators))) {
    const size_t first = word.find_first_not_of(kWrappers);
    if (first == absl::string_view::npos) continue;
    words.push_back(word.substr(first, word.find_last_not_of(kWrappers) + 1 - first));
  }
  return words;
}

std::string Quoted(absl::string_view word) {
  constexpr size_t kLongest = 40;
  return absl::StrCat("\"", word.substr(0, kLongest), word.size() > kLongest ? "...\"" : "\"");
}

bool HasPrefix(absl::string_view word) { return absl::StartsWithIgnoreCase(word, "0x"); }

bool IsDecimal(absl::string_view word) {
  return !word.empty() && std::ranges::all_of(word, absl::ascii_isdigit);
}

// No English word of eight letters is hex, and ffffffff is surely an address.
bool MayBeWord(absl::string_view word) {
  return word.size() < 8 && std::ranges::all_of(word, absl::ascii_isalpha);
}

bool MayBeYear(absl::string_view word) {
  return word.size() == 4 && IsDecimal(word) && word >= "1970" && word < "2100";
}

// As 20240131, perhaps with a time after it.
bool MayBeDate(absl::string_view word) {
  absl::Time time;
  return word.size() >= 8 && IsDecimal(word) && MayBeYear(word.substr(0, 4)) &&
         absl::ParseTime("%E4Y%m%d", word.substr(0, 8), &time, nullptr);
}

// As 4,409, which would otherwise be two addresses.
bool HasThousandsSeparators(absl::string_view text) {
  const std::vector<absl::string_view> groups = Words(text);
  return groups.size() > 1 && groups.size() <= 7 && groups[0].size() < 3 &&
         std::ranges::all_of(groups, IsDecimal) &&
         std::all_of(groups.begin() + 1, groups.end(), [](auto g) { return g.size() == 3; });
}

// As the "#0 0x1139 in main" of debuggers and crash reports, which is no comment.
bool IsNumberedFrame(absl::string_view comment) {
  const std::vector<absl::string_view> words = Words(comment);
  return words.size() > 1 && IsDecimal(absl::StripSuffix(words[0].substr(1), ":"));
}

absl::Status Ambiguous(absl::string_view word, absl::string_view reading) {
  return absl::InvalidArgumentError(
      absl::StrCat(Quoted(word), " may be ", reading,
                   " rather than an address; write 0x before each address, and remove other text "
                   "or put # before it"));
}

}  // namespace

absl::StatusOr<uint64_t> ParseAddress(absl::string_view word) {
  const absl::string_view digits = word.substr(HasPrefix(word) ? 2 : 0);
  if (digits.empty() || !std::ranges::all_of(digits, absl::ascii_isxdigit)) {
    return absl::InvalidArgumentError(Quoted(word) + " is not a hex address");
  }
  uint64_t address = 0;
  if (!absl::SimpleHexAtoi(digits, &address)) {
    return absl::OutOfRangeError(Quoted(word) + " is too long for a 64-bit address");
  }
  return address;
}

absl::StatusOr<std::vector<uint64_t>> ParseAddressArguments(
    const std::vector<std::string>& arguments) {
  std::vector<uint64_t> addresses;
  for (const std::string& argument : arguments) {
    const std::string text = Plain(argument);
    const std::vector<absl::string_view> words = Words(text);
    if (words.empty()) return ParseAddress(argument).status();
    for (const absl::string_view word : words) {
      ASSIGN_OR_RETURN(addresses.emplace_back(), ParseAddress(word));
    }
  }
  return addresses;
}

absl::Status AddressParser::ParseLine(absl::string_view line, std::vector<uint64_t>& addresses) {
  ++line_count_;
  if (const absl::Status status = ParseWords(Plain(line), addresses); !status.ok()) {
    return About(absl::StrCat("line ", line_count_), status);
  }
  return seen_prefixed_ ? suspect_ : absl::OkStatus();
}

absl::Status AddressParser::ParseWords(absl::string_view line, std::vector<uint64_t>& addresses) {
  const size_t hash = std::min(line.find('#'), line.size());
  const absl::string_view text = line.substr(0, hash);
  const std::vector<absl::string_view> words = Words(text);
  if (words.empty() && IsNumberedFrame(line.substr(hash))) {
    return absl::InvalidArgumentError(
        "this looks like a frame of a backtrace; give only its address, or if it is a comment, put "
        "a blank after the #");
  }
  for (const absl::string_view word : words) {
    const absl::StatusOr<uint64_t> address = ParseAddress(word);
    if (absl::IsInvalidArgument(address.status())) {
      return absl::InvalidArgumentError(absl::StrCat(
          address.status().message(), "; remove text that is not an address, or put # before it"));
    }
    ASSIGN_OR_RETURN(addresses.emplace_back(), address);
  }

  const bool prefixed = std::ranges::any_of(words, HasPrefix);
  seen_prefixed_ |= prefixed;
  for (const absl::string_view word : words) {
    if (prefixed && IsDecimal(word)) return Ambiguous(word, "a count or a time");
    if (!HasPrefix(word)) RETURN_IF_ERROR(CheckBareWord(word));
  }
  if (words.size() > 1) {
    for (const absl::string_view run : absl::StrSplit(text, absl::ByAnyChar(kBlanks))) {
      if (HasThousandsSeparators(run)) return Ambiguous(run, "a decimal number");
    }
    // As `uniq -c` and `cat -n` write.
    if (IsDecimal(words[0]) && words[0].size() < 3 && words[1].size() > 3) {
      return Ambiguous(words[0], "a count");
    }
  }
  return absl::OkStatus();
}

absl::Status AddressParser::CheckBareWord(absl::string_view word) {
  // Any long list of bare hex has words and dates in it by chance.
  if (seen_bare_ && !seen_prefixed_) return absl::OkStatus();
  if (MayBeWord(word)) return Ambiguous(word, "a word");
  if (MayBeDate(word)) return Ambiguous(word, "a date");
  if (suspect_.ok() && IsDecimal(word) && (MayBeYear(word) || word.size() < 3)) {
    suspect_ = About(absl::StrCat("line ", line_count_), Ambiguous(word, "a year or a count"));
  }
  seen_bare_ = true;
  return absl::OkStatus();
}

}  // namespace telesym::cli
