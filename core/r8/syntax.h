// The class and member lines of a mapping. Each parser takes a line without its surrounding blanks,
// and gives views of it.
#pragma once

#include <optional>

#include "absl/strings/string_view.h"
#include "core/r8/format.h"

namespace telesym::r8 {

// "original -> obfuscated:"
struct ClassLine {
  absl::string_view original;
  absl::string_view obfuscated;
};

std::optional<ClassLine> ParseClassLine(absl::string_view line);

// "[a:b:]type [class.]name(arguments)[:c[:d]] -> obfuscated", or a field's "type name ->
// obfuscated"
struct MemberLine {
  // What is wrong with the line, or null. The range of obfuscated lines may be known even so.
  const char* problem = nullptr;
  bool is_field = false;
  format::LineRange lines;
  absl::string_view signature;   // From the type to the closing parenthesis.
  absl::string_view class_name;  // Empty for the enclosing class.
  absl::string_view name;
  format::LineRange original_lines;
  absl::string_view obfuscated;
};

MemberLine ParseMemberLine(absl::string_view line);

}  // namespace telesym::r8
