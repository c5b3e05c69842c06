#include "core/r8/retracer.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace telesym::r8 {
namespace {

using format::Chain;
using format::Position;

// R8's guess, which takes the language from the obfuscated file's extension or from the "Kt" that
// ends the class of a Kotlin file's top-level functions.
std::string GuessSourceFile(absl::string_view class_name, absl::string_view obfuscated_file) {
  if (obfuscated_file == "Native Method") return std::string(obfuscated_file);
  absl::string_view stem = class_name.substr(class_name.rfind('.') + 1);
  stem = stem.substr(0, stem.find('$'));
  const size_t dot = obfuscated_file.rfind('.');
  const absl::string_view extension =
      dot == absl::string_view::npos ? "" : obfuscated_file.substr(dot + 1);
  const bool top_level =
      (extension.empty() || extension == "kt") && absl::ConsumeSuffix(&stem, "Kt");
  return absl::StrCat(stem, top_level || extension == "kt" ? ".kt" : ".java");
}

// Whether the mapping leaves open which of a position's lines was running.
bool HasOpenLine(const Chain& chain, const Position& position) {
  return position.lines.size() > 1 && position.lines.size() != chain.lines.size();
}

// The search for one frame among the chains of its obfuscated name.
class Lookup {
 public:
  Lookup(const Mapping& mapping, const format::Class& owner, const ObfuscatedFrame& frame)
      : mapping_(mapping),
        owner_(owner),
        frame_(frame),
        chains_(mapping.FindChains(owner, frame.method)),
        line_(frame.line) {}

  bool has_method() const { return !chains_.empty(); }
  // The line that the next frame needs, if Expand found this one to be in an outline.
  std::optional<uint32_t> outline_line() const { return in_outline_ ? line_ : std::nullopt; }

  // Chooses the chains that fit, and returns whether any does.
  bool Match(std::optional<uint32_t> outline_line) {
    MatchLine();
    if (const std::optional<uint32_t> own_line = LineOfOutlineCall(outline_line)) {
      line_ = own_line;
      MatchLine();
    }
    return !matches_.empty();
  }

  RetracedFrame Expand(absl::string_view thrown) {
    if (CountFrames() > Retracer::kMaxFrames) {
      RetracedFrame result = ByName();
      result.ambiguous = true;
      return result;
    }
    // With no line to start from, a line is shown only if nothing else could be meant.
    const bool show_lines = !by_name_ && (line_ || (matches_.size() == 1 && !IsOpen(matches_[0])));
    RetracedFrame result = {{}, Retraced::kFully};
    bool hidden_outline = false;
    for (const Chain& chain : matches_) {
      const size_t before = result.alternatives.size();
      AddAlternatives(chain, thrown, show_lines, result.alternatives);
      (result.alternatives.size() > before ? in_outline_ : hidden_outline) |=
          (chain.flags & format::kOutline) != 0;
    }
    Order(result.alternatives);
    result.ambiguous = result.alternatives.size() > 1;
    if (result.alternatives.size() != 1) in_outline_ = hidden_outline && !result.ambiguous;
    return result;
  }

  RetracedFrame ClassOnly(uint32_t line) const {
    return {{{Describe(owner_.source, frame_.method, line)}}, Retraced::kClassOnly};
  }

  RetracedFrame ByName() const {
    std::optional<Position> method;
    bool ambiguous = false;
    for (size_t i = 0; i < chains_.size(); ++i) {
      const Records<Position> positions = mapping_.PositionsOf(chains_[i]);
      if (positions.empty()) continue;
      const Position outer = positions[positions.size() - 1];
      // The compiler stores each string once, so equal names have equal offsets.
      if (method &&
          (method->source != outer.source || method->method.first != outer.method.first)) {
        RetracedFrame result = ClassOnly(0);
        result.ambiguous = true;
        return result;
      }
      ambiguous |= positions.size() > 1 || (method && (chains_[i].flags & format::kStartsOverload));
      method = outer;
    }
    if (!method) return ClassOnly(0);
    return {{{Describe(method->source, mapping_.Text(method->method), 0)}},
            Retraced::kFully,
            ambiguous};
  }

 private:
  // Line 0 is what a runtime reports before a method's first line, and is also a dex pc.
  void MatchLine() {
    matches_.clear();
    by_name_ = false;
    if (line_.value_or(0) > 0) {
      AddFirstOfEachOverload([&](const Chain& chain) { return chain.lines.Contains(*line_); });
      if (!matches_.empty()) return;
      for (size_t i = 0; i < chains_.size(); ++i) {
        if (!chains_[i].lines.present()) Add(chains_[i]);
      }
      return;
    }
    AddFirstOfEachOverload(
        [](const Chain& chain) { return chain.lines.Contains(0) || !chain.lines.present(); });
    if (!matches_.empty()) return;
    by_name_ = true;
    AddFirstOfEachOverload([](const Chain&) { return true; });
  }

  // A chain with lines is preferred to one without.
  template <typename Predicate>
  void AddFirstOfEachOverload(Predicate fits) {
    std::optional<Chain> best;
    for (size_t i = 0; i < chains_.size(); ++i) {
      const Chain chain = chains_[i];
      if (best && (chain.flags & format::kStartsOverload)) Add(*std::exchange(best, std::nullopt));
      if (fits(chain) && (!best || (!best->lines.present() && chain.lines.present()))) best = chain;
    }
    if (best) Add(*best);
  }

  void Add(const Chain& chain) {
    if (matches_.size() <= Retracer::kMaxFrames && !mapping_.PositionsOf(chain).empty()) {
      matches_.push_back(chain);
    }
  }

  std::optional<uint32_t> LineOfOutlineCall(std::optional<uint32_t> outline_line) const {
    if (!outline_line || by_name_) return std::nullopt;
    for (const Chain& chain : matches_) {
      const Records<format::Rule> rules = mapping_.RulesOf(chain);
      for (size_t i = 0; i < rules.size(); ++i) {
        const format::Rule rule = rules[i];
        if (rule.kind == format::RuleKind::kOutlineCall && rule.outline_line == *outline_line) {
          return rule.value;
        }
      }
    }
    return std::nullopt;
  }

  bool IsOpen(const Chain& chain) const {
    return HasOpenLine(chain, mapping_.PositionsOf(chain)[0]);
  }

  // Each line that the innermost position may have been at is an alternative.
  uint64_t CountAlternatives(const Chain& chain) const {
    return line_ && !by_name_ && IsOpen(chain) ? mapping_.PositionsOf(chain)[0].lines.size() : 1;
  }

  uint64_t CountFrames() const {
    uint64_t count = 0;
    for (const Chain& chain : matches_) {
      count += CountAlternatives(chain) * (by_name_ ? 1 : chain.positions.count);
    }
    return count;
  }

  // When R8 inlines a call it adds a null check, whose exception belongs to the caller.
  size_t CountRemovedFrames(const Chain& chain, absl::string_view thrown) const {
    const Records<format::Rule> rules = mapping_.RulesOf(chain);
    uint64_t count = 0;
    for (size_t i = 0; i < rules.size(); ++i) {
      const format::Rule rule = rules[i];
      if (rule.kind == format::RuleKind::kRemoveInnerFrames &&
          (rule.thrown.count == 0 || mapping_.Text(rule.thrown) == thrown)) {
        count += rule.value;
      }
    }
    return count <= chain.positions.count ? count : 0;
  }

  uint32_t OriginalLine(const Chain& chain, const Position& position) const {
    if (!position.lines.present()) return line_.value_or(0);
    if (position.lines.size() == 1 || !line_ || !chain.lines.present()) return position.lines.first;
    return position.lines.first + (*line_ - chain.lines.first);
  }

  void AddAlternatives(const Chain& chain, absl::string_view thrown, bool show_lines,
                       std::vector<InlineChain>& alternatives) const {
    const Records<Position> positions = mapping_.PositionsOf(chain);
    const size_t first = by_name_ ? positions.size() - 1 : CountRemovedFrames(chain, thrown);
    const size_t end = positions.size() - ((chain.flags & format::kSynthesized) ? 1 : 0);
    if (first >= end) return;
    InlineChain frames;
    for (size_t i = first; i < end; ++i) {
      const Position position = positions[i];
      frames.push_back(Describe(position.source, mapping_.Text(position.method),
                                show_lines ? OriginalLine(chain, position) : 0));
    }
    const uint64_t count = first == 0 ? CountAlternatives(chain) : 1;
    for (uint64_t i = 0; i < count; ++i) {
      if (count > 1) frames[0].line = positions[0].lines.first + i;
      alternatives.push_back(frames);
    }
  }

  static void Order(std::vector<InlineChain>& alternatives) {
    std::stable_sort(alternatives.begin(), alternatives.end(),
                     [](const InlineChain& a, const InlineChain& b) {
                       return std::tie(a[0].class_name, a[0].method, a[0].line) <
                              std::tie(b[0].class_name, b[0].method, b[0].line);
                     });
    alternatives.erase(std::unique(alternatives.begin(), alternatives.end()), alternatives.end());
  }

  SourceFrame Describe(uint32_t source_index, absl::string_view method, uint32_t line) const {
    const format::Source source = mapping_.SourceAt(source_index);
    const absl::string_view class_name = mapping_.Text(source.name);
    const absl::string_view file = mapping_.Text(source.file);
    return {class_name, method,
            file.empty() ? GuessSourceFile(class_name, frame_.source_file) : std::string(file),
            line};
  }

  const Mapping& mapping_;
  const format::Class& owner_;
  const ObfuscatedFrame& frame_;
  const Records<Chain> chains_;
  std::optional<uint32_t> line_;
  // Each has at least one position.
  std::vector<Chain> matches_;
  // The matches stand only for their outermost methods.
  bool by_name_ = false;
  bool in_outline_ = false;
};

}  // namespace

std::optional<absl::string_view> Retracer::OriginalClass(absl::string_view obfuscated) const {
  const std::optional<format::Class> found = mapping_.FindClass(obfuscated);
  if (!found) return std::nullopt;
  return mapping_.Text(mapping_.SourceAt(found->source).name);
}

void Retracer::StartStack(absl::string_view thrown) {
  thrown_ = std::string(thrown);
  outline_line_.reset();
}

// As in R8, the context passes over frames that the mapping does not explain: a null check may
// throw from inside Objects.requireNonNull.
RetracedFrame Retracer::Next(const ObfuscatedFrame& frame) {
  const uint32_t line = frame.line.value_or(0);
  const std::optional<format::Class> owner = mapping_.FindClass(frame.class_name);
  if (!owner) {
    const SourceFrame same = {frame.class_name, frame.method, std::string(frame.source_file), line};
    return {{InlineChain{same}}};
  }
  Lookup lookup(mapping_, *owner, frame);
  RetracedFrame result;
  if (!frame.line && without_line_ == WithoutLine::kMarkAmbiguous && lookup.has_method()) {
    result = lookup.ByName();
  } else if (lookup.Match(outline_line_)) {
    result = lookup.Expand(thrown_);
  } else {
    return lookup.ClassOnly(line);
  }
  thrown_.clear();
  outline_line_ = lookup.outline_line();
  return result;
}

}  // namespace telesym::r8
