#include "core/r8/text_retracer.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "core/base/text.h"

namespace telesym::r8 {
namespace {

std::string Describe(const FrameLine& line, const SourceFrame& frame) {
  std::string text = absl::StrCat(Printable(absl::StrCat(frame.class_name, ".", frame.method)),
                                  line.opening, Printable(frame.source_file));
  if (frame.line > 0) absl::StrAppend(&text, ":", frame.line);
  return text;
}

}  // namespace

// R8 tells alternatives apart by their innermost frames. It prints those, then their callers, and
// so on outwards, leaving out what repeats at one depth.
std::vector<std::string> PrintFrame(const FrameLine& line, std::vector<InlineChain> chains) {
  const auto same_top = [](const InlineChain& a, const InlineChain& b) { return a[0] == b[0]; };
  chains.erase(std::unique(chains.begin(), chains.end(), same_top), chains.end());
  size_t deepest = 0;
  for (const InlineChain& chain : chains) deepest = std::max(deepest, chain.size());
  std::vector<std::string> lines;
  for (size_t depth = 0; depth < deepest; ++depth) {
    absl::flat_hash_set<std::string> seen;
    for (size_t i = 0; i < chains.size(); ++i) {
      if (depth >= chains[i].size()) continue;
      const auto [text, is_new] = seen.insert(Describe(line, chains[i][depth]));
      if (!is_new) continue;
      lines.push_back(
          absl::StrCat(line.prefix, i > 0 ? "<OR> " : "", line.keyword, *text, line.suffix));
    }
  }
  return lines;
}

std::vector<std::string> TextRetracer::Next(absl::string_view line) {
  const std::optional<FrameLine> parts = ParseFrameLine(line);
  if (!parts) return {RetraceThrownClass(line)};
  return PrintFrame(*parts, retracer_.Next(parts->frame).alternatives);
}

std::string TextRetracer::RetraceThrownClass(absl::string_view line) {
  absl::string_view thrown = FindThrownClass(line);
  // After a log prefix, R8's rule takes a message of one word for the class.
  if (!retracer_.OriginalClass(thrown)) {
    if (const auto message = AfterLogPrefix(line)) thrown = FindThrownClass(*message);
  }
  if (thrown.empty()) return std::string(line);
  retracer_.StartStack(thrown);
  const size_t start = thrown.data() - line.data();
  const std::optional<absl::string_view> original = retracer_.OriginalClass(thrown);
  if (!original) return std::string(line);
  return absl::StrCat(line.substr(0, start), Printable(*original),
                      line.substr(start + thrown.size()));
}

}  // namespace telesym::r8
