#include "core/base/line_decoder.h"

#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <utility>

namespace telesym {

LineDecoder::LineDecoder() : converter_(nullptr, ucnv_close) {}

std::string LineDecoder::Decode(absl::string_view bytes) {
  const bool last = bytes.empty();
  undecoded_.append(bytes.data(), bytes.size());
  UErrorCode error = U_ZERO_ERROR;
  int32_t mark_size = 0;
  if (!converter_) {
    constexpr size_t kLongestMark = 4;
    // No mark holds a newline, and whoever typed a short line is waiting for its answer.
    if (undecoded_.size() < kLongestMark && !last && undecoded_.back() != '\n') return "";
    const char* encoding =
        ucnv_detectUnicodeSignature(undecoded_.data(), undecoded_.size(), &mark_size, &error);
    converter_.reset(ucnv_open(encoding != nullptr ? encoding : "UTF-8", &error));
  }
  std::u16string units(2 * undecoded_.size() + 8, 0);
  char16_t* target = units.data();
  const char* source = undecoded_.data() + mark_size;
  ucnv_toUnicode(converter_.get(), &target, units.data() + units.size(), &source,
                 undecoded_.data() + undecoded_.size(), nullptr, static_cast<UBool>(last), &error);
  undecoded_.clear();
  std::string text;
  icu::UnicodeString(units.data(), target - units.data()).toUTF8String(text);
  return text;
}

std::vector<std::string> LineDecoder::Feed(absl::string_view bytes) {
  std::vector<std::string> lines;
  for (const char c : Decode(bytes)) {
    const bool ends_crlf = std::exchange(after_cr_, c == '\r') && c == '\n';
    if (c != '\r' && c != '\n') {
      line_ += c;
    } else if (!ends_crlf) {
      lines.push_back(std::exchange(line_, ""));
    }
  }
  if (bytes.empty() && !line_.empty()) lines.push_back(std::exchange(line_, ""));
  return lines;
}

void DecodeLines(std::span<const uint8_t> file, absl::FunctionRef<bool(const TextLine&)> visit) {
  constexpr size_t kChunkSize = 16 << 10;
  LineDecoder decoder;
  uint64_t number = 0;
  for (bool more = true; more;) {
    const absl::string_view chunk(reinterpret_cast<const char*>(file.data()),
                                  std::min(file.size(), kChunkSize));
    file = file.subspan(chunk.size());
    more = !chunk.empty();
    for (const std::string& text : decoder.Feed(chunk)) {
      if (!visit({text, ++number, more})) return;
    }
  }
}

}  // namespace telesym
