// Reads hex addresses out of text as people type, paste and save it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace telesym::cli {

// One number in hex, with or without 0x.
absl::StatusOr<uint64_t> ParseAddress(absl::string_view word);

// The addresses of command-line arguments, which are surely meant as addresses.
absl::StatusOr<std::vector<uint64_t>> ParseAddressArguments(
    const std::vector<std::string>& arguments);

// Parses a list, a line at a time. A list may have picked up a title or a log's prefix, so whatever
// reads both as hex and as something else is refused, not guessed at.
class AddressParser {
 public:
  // Appends the addresses of the next line, which is UTF-8. An error names the line.
  absl::Status ParseLine(absl::string_view line, std::vector<uint64_t>& addresses);

  uint64_t line_count() const { return line_count_; }

 private:
  absl::Status ParseWords(absl::string_view line, std::vector<uint64_t>& addresses);
  absl::Status CheckBareWord(absl::string_view word);

  uint64_t line_count_ = 0;
  // Whether any address so far had 0x, and whether any had not.
  bool seen_prefixed_ = false;
  bool seen_bare_ = false;
  // The error for the first word that may be a number in a title, should the list prove to use 0x.
  absl::Status suspect_;
};

}  // namespace telesym::cli
