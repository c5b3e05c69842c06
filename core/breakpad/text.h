// The lines of a Breakpad symbol file, and the fields of a line.
#pragma once

#include <algorithm>
#include <charconv>
#include <string>

#include "absl/strings/ascii.h"
#include "core/base/bytes.h"
#include "core/base/line_decoder.h"

namespace telesym::breakpad {

// A field that is not the number asked for gives zero and clears ok() for good.
class Fields {
 public:
  explicit Fields(absl::string_view line) : rest_(absl::StripAsciiWhitespace(line)) {}

  bool ok() const { return ok_; }
  // What is left of the line. A name is last, and may hold blanks.
  absl::string_view rest() const { return rest_; }

  absl::string_view Word() {
    const absl::string_view word =
        rest_.substr(0, std::ranges::find_if(rest_, absl::ascii_isblank) - rest_.begin());
    rest_ = absl::StripLeadingAsciiWhitespace(rest_.substr(word.size()));
    return word;
  }

  // Takes the next field only if it is `word`.
  bool Take(absl::string_view word) {
    Fields ahead = *this;
    if (ahead.Word() != word) return false;
    *this = ahead;
    return true;
  }

  uint64_t Hex() { return Number(16); }
  uint64_t Decimal() { return Number(10); }

 private:
  uint64_t Number(int base) {
    const absl::string_view word = Word();
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), value, base);
    ok_ &= error == std::errc() && end == word.end();
    return ok_ ? value : 0;
  }

  absl::string_view rest_;
  bool ok_ = true;
};

using Line = TextLine;

// Calls `visit` with each line that is not blank, until it returns false.
template <typename Visit>
void ForEachLine(Bytes file, Visit visit) {
  DecodeLines(file,
              [&](const Line& line) { return Fields(line.text).rest().empty() || visit(line); });
}

}  // namespace telesym::breakpad
