// Regular expressions over untrusted lines. RE2 takes linear time.
#pragma once

#include <re2/re2.h>

#include <array>
#include <optional>

#include "absl/strings/string_view.h"

namespace telesym::crash {

// The whole match, then each group. A group that took no part is empty.
using Groups = std::array<absl::string_view, 6>;

// Ignores letter case, and matches bytes, so that a line need not be valid UTF-8.
class Pattern {
 public:
  explicit Pattern(absl::string_view expression)
      : expression_({expression.data(), expression.size()}, Options()) {}

  std::optional<Groups> Find(absl::string_view text) const {
    const re2::StringPiece input(text.data(), text.size());
    // Most lines do not match, which RE2 finds much sooner when it is asked for no groups.
    if (!RE2::PartialMatch(input, expression_)) return std::nullopt;
    std::array<re2::StringPiece, std::tuple_size_v<Groups>> pieces;
    expression_.Match(input, 0, input.size(), RE2::UNANCHORED, pieces.data(),
                      1 + expression_.NumberOfCapturingGroups());
    Groups groups;
    for (size_t i = 0; i < groups.size(); ++i) groups[i] = {pieces[i].data(), pieces[i].size()};
    return groups;
  }

 private:
  static RE2::Options Options() {
    RE2::Options options(RE2::Latin1);
    options.set_case_sensitive(false);
    return options;
  }

  RE2 expression_;
};

}  // namespace telesym::crash
