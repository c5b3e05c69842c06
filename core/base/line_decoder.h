// Turns a text file's bytes into UTF-8 lines as they arrive, however it was saved.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"

struct UConverter;

namespace telesym {

// ICU reads the byte-order mark; without one the text is UTF-8. Lines end at LF, CRLF or CR.
class LineDecoder {
 public:
  LineDecoder();

  // Takes the next bytes and returns the lines that they complete, without their ends.
  // Empty `bytes` mean the end of the input.
  std::vector<std::string> Feed(absl::string_view bytes);

  // How much of an unfinished line is held, for callers that limit a line's length.
  size_t pending_size() const { return line_.size(); }

 private:
  std::string Decode(absl::string_view bytes);

  std::unique_ptr<UConverter, void (*)(UConverter*)> converter_;
  std::string undecoded_;
  std::string line_;
  bool after_cr_ = false;
};

struct TextLine {
  absl::string_view text;
  uint64_t number;
  // False for a last line with no newline, which may have been cut short.
  bool whole;
};

// Calls `visit` with each line of a whole file, until it returns false.
void DecodeLines(std::span<const uint8_t> file, absl::FunctionRef<bool(const TextLine&)> visit);

}  // namespace telesym
