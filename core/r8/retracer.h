// Turns the frames of an obfuscated Java stack into the frames of its source.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/r8/mapping.h"

namespace telesym::r8 {

struct ObfuscatedFrame {
  absl::string_view class_name;  // With dots, as in "a.b$c".
  absl::string_view method;
  absl::string_view source_file;  // May be empty.
  // For DEX code with no debug information, the dex pc.
  std::optional<uint32_t> line;
};

// The names are views of the mapping or of the ObfuscatedFrame, and may not be valid UTF-8.
struct SourceFrame {
  absl::string_view class_name;
  absl::string_view method;
  // From the mapping, else guessed from the name of a class that the mapping knows.
  std::string source_file;
  uint32_t line = 0;  // 0 if unknown.

  bool operator==(const SourceFrame&) const = default;
};

// Innermost first, and never empty.
using InlineChain = std::vector<SourceFrame>;

enum class Retraced {
  kNothing,    // The mapping lacks the class. The frame is as it came.
  kClassOnly,  // The method and the line are as they came, and may be obfuscated.
  kFully,
};

struct RetracedFrame {
  // Ordered by innermost frame. There are none if the frame is wholly the compiler's own.
  std::vector<InlineChain> alternatives;
  Retraced retraced = Retraced::kNothing;
  // There are several alternatives, or the only one stands for several that are not listed.
  bool ambiguous = false;
};

// What a frame with a name and no line gives.
enum class WithoutLine {
  // One frame with no line: the method that held the code, or only its class if methods of several
  // names fit. It is marked ambiguous if it is one of several methods or has inlined code.
  kMarkAmbiguous,
  // What R8 prints: the frame is taken to be at line 0, and every method that fits is listed.
  kListAsR8,
};

// A frame's meaning can depend on the exception and on the frame before it, so a retracer takes one
// stack at a time, innermost frame first.
class Retracer {
 public:
  // The alternatives of one frame hold at most this many frames in all. A frame that would have
  // more is treated as WithoutLine::kMarkAmbiguous says.
  static constexpr size_t kMaxFrames = 1024;

  explicit Retracer(const Mapping& mapping, WithoutLine without_line = WithoutLine::kMarkAmbiguous)
      : mapping_(mapping), without_line_(without_line) {}

  // Nothing if the mapping lacks the class.
  std::optional<absl::string_view> OriginalClass(absl::string_view obfuscated) const;

  // `thrown` is the exception's obfuscated class, or empty if the stack has no exception.
  void StartStack(absl::string_view thrown);
  RetracedFrame Next(const ObfuscatedFrame& frame);

 private:
  Mapping mapping_;
  WithoutLine without_line_;
  std::string thrown_;
  // Set if the frame before was in an outline.
  std::optional<uint32_t> outline_line_;
};

}  // namespace telesym::r8
