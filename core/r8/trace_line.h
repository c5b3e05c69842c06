// Finds the frame or the exception in a line of a Java stack trace, in time linear in its length.
// The rules are those of R8's default regular expression. Results are views of the line.
#pragma once

#include <optional>

#include "core/r8/retracer.h"

namespace telesym::r8 {

// "\tat java.base/a.b.c (File:3) ~[x.jar]" has the parts "\t", "at java.base/", the frame, " (" and
// ") ~[x.jar]".
struct FrameLine {
  absl::string_view prefix;
  absl::string_view keyword;
  ObfuscatedFrame frame;
  absl::string_view opening;
  absl::string_view suffix;
};

std::optional<FrameLine> ParseFrameLine(absl::string_view line);

// The word that R8 takes for an exception's class, or an empty view. It may be any word before a
// colon or after one, so only a mapping can tell whether it is a class.
absl::string_view FindThrownClass(absl::string_view line);

// What follows the prefix that logcat or Android Studio puts on a line, if it has one.
std::optional<absl::string_view> AfterLogPrefix(absl::string_view line);

}  // namespace telesym::r8
