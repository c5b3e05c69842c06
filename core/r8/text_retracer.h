// Retraces the text of Java stack traces as R8's retrace does, a line at a time.
#pragma once

#include <string>
#include <vector>

#include "core/r8/retracer.h"
#include "core/r8/trace_line.h"

namespace telesym::r8 {

// The lines that R8 prints in place of `line`, for the alternatives of its frame.
std::vector<std::string> PrintFrame(const FrameLine& line, std::vector<InlineChain> chains);

// One object serves one stream of lines, which may hold many traces among other text.
class TextRetracer {
 public:
  explicit TextRetracer(const Mapping& mapping) : retracer_(mapping, WithoutLine::kListAsR8) {}

  // Takes a line without its end, and returns the lines that replace it: none for a frame that the
  // compiler made, and at most Retracer::kMaxFrames. Each repeats the line's prefix, so a caller
  // that serves untrusted text must limit a line's length and the total.
  std::vector<std::string> Next(absl::string_view line);

 private:
  std::string RetraceThrownClass(absl::string_view line);

  Retracer retracer_;
};

}  // namespace telesym::r8
