#include "core/base/text.h"

#include <utf8cpp/utf8.h>

#include <iterator>

#include "absl/strings/str_format.h"

namespace telesym {

std::string ValidUtf8(absl::string_view bytes) {
  if (utf8::is_valid(bytes.begin(), bytes.end())) return std::string(bytes);
  std::string text;
  // Unlike the checked form, this one does not throw on a sequence that is cut short.
  utf8::unchecked::replace_invalid(bytes.begin(), bytes.end(), std::back_inserter(text));
  return text;
}

std::string Printable(absl::string_view bytes) {
  const std::string valid = ValidUtf8(bytes);
  std::string text;
  for (auto next = valid.begin(); next != valid.end();) {
    const auto start = next;
    const uint32_t code = utf8::unchecked::next(next);
    if (code < 0x20 || (code >= 0x7f && code < 0xa0)) {
      absl::StrAppendFormat(&text, "\\x%02x", code);
    } else {
      text.append(start, next);
    }
  }
  return text;
}

}  // namespace telesym
