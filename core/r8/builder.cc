#include "core/r8/builder.h"

#include <algorithm>
#include <type_traits>

#include "absl/strings/str_cat.h"

namespace telesym::r8 {
namespace {

// A mapping's size limit keeps every count within 32 bits.
uint32_t Count(const auto& table) { return table.size(); }

template <typename T>
absl::string_view BytesOf(const T* records, size_t count) {
  static_assert(std::has_unique_object_representations_v<T>, "padding would vary");
  return {reinterpret_cast<const char*>(records), count * sizeof(T)};
}

// Freeing each table once it is copied lowers the peak.
template <typename T>
void MoveTo(std::string& out, std::vector<T>& table) {
  absl::StrAppend(&out, BytesOf(table.data(), table.size()));
  table = std::vector<T>();
}

// Removes and returns the first item, and those after it for which `same(first, item)` holds.
template <typename T>
std::span<const T> TakeGroup(std::span<const T>& items, auto same) {
  size_t size = 1;
  while (size < items.size() && same(items[0], items[size])) ++size;
  return std::exchange(items, items.subspan(size)).first(size);
}

// The pool holds each string once.
constexpr auto kSameName = [](const auto& a, const auto& b) {
  return a.name.first == b.name.first;
};

}  // namespace

format::Run Builder::Intern(absl::string_view text) {
  const index_format::StringRef ref = strings_.Add(text);
  return {ref.offset, ref.size};
}

uint32_t Builder::SourceOf(absl::string_view class_name) {
  const format::Run name = Intern(class_name);
  const auto [entry, is_new] = source_by_name_.try_emplace(name.first, Count(sources_));
  if (is_new) sources_.push_back({name, {}});
  return entry->second;
}

void Builder::StartClass(const ClassLine& line, uint64_t line_number) {
  EndClass();
  classes_.push_back({{Intern(line.obfuscated), SourceOf(line.original), {Count(methods_), 0}},
                      static_cast<uint32_t>(line_number)});
  in_class_ = true;
  subject_ = Subject::kClass;
}

void Builder::AddMember(const MemberLine& line, uint64_t line_number) {
  subject_ = Subject::kNone;
  if (line.problem != nullptr) {
    // With no range of its own, it was in a chain if its two neighbours are.
    damaged_lines_ = line.lines.present() || entries_.empty() ? line.lines : entries_.back().lines;
    if (line.lines.present() && !entries_.empty() && entries_.back().lines == line.lines) {
      entries_.back().damaged = true;
    }
    return;
  }
  if (line.is_field) return;
  const bool same_name = !entries_.empty() && Text(entries_.back().name) == line.obfuscated;
  const bool damaged = std::exchange(damaged_lines_, {}) == line.lines && line.lines.present();
  entries_.push_back({
      .name = same_name ? entries_.back().name : Intern(line.obfuscated),
      .lines = line.lines,
      .position = {line.class_name.empty() ? classes_.back().record.source
                                           : SourceOf(line.class_name),
                   Intern(line.name), line.original_lines},
      .rules = {Count(class_rules_), 0},
      .signature_hash = XXH3_64bits(line.signature.data(), line.signature.size()),
      .line_number = static_cast<uint32_t>(line_number),
      .flags = 0,
      .damaged = damaged,
  });
  subject_ = Subject::kMethod;
}

void Builder::AddRule(const format::Rule& rule) {
  class_rules_.push_back(rule);
  ++entries_.back().rules.count;
}

void Builder::AddMetadata(const Metadata& metadata) {
  if (subject_ == Subject::kClass && metadata.kind == Metadata::kSourceFile) {
    sources_[classes_.back().record.source].file = Intern(metadata.text);
  }
  if (subject_ != Subject::kMethod) return;
  switch (metadata.kind) {
    case Metadata::kSynthesized:
      entries_.back().flags |= format::kSynthesized;
      break;
    case Metadata::kOutline:
      entries_.back().flags |= format::kSynthesized | format::kOutline;
      break;
    case Metadata::kOutlineCallsite:
      for (const auto& [from, to] : metadata.positions) {
        AddRule({format::RuleKind::kOutlineCall, to, from, {}});
      }
      break;
    case Metadata::kRewriteFrame:
      AddRule({format::RuleKind::kRemoveInnerFrames, metadata.removed_frames, 0,
               Intern(metadata.text)});
      break;
    default:
      break;
  }
}

void Builder::EndClass() {
  if (!std::exchange(in_class_, false)) return;
  const auto by_name = [&](const Entry& a, const Entry& b) {
    return !kSameName(a, b) && Text(a.name) < Text(b.name);
  };
  if (!std::is_sorted(entries_.begin(), entries_.end(), by_name)) {
    std::stable_sort(entries_.begin(), entries_.end(), by_name);
  }
  for (std::span<const Entry> rest = entries_; !rest.empty();) {
    AddMethod(TakeGroup(rest, kSameName));
  }
  format::Run& methods = classes_.back().record.methods;
  methods.count = Count(methods_) - methods.first;
  entries_.clear();
  class_rules_.clear();
  subject_ = Subject::kNone;
  damaged_lines_ = {};
}

void Builder::AddMethod(std::span<const Entry> entries) {
  const uint32_t first = Count(chains_);
  // An overload is a run of chains with one outermost signature. R8 marks only one of them as
  // synthesized or as an outline, and means them all.
  uint32_t overload = first;
  uint64_t signature_hash = 0;
  uint32_t flags = 0;
  const auto end_overload = [&](uint32_t end) {
    if (overload < end) chains_[overload].flags = format::kStartsOverload;
    for (; overload < end; ++overload) chains_[overload].flags |= flags;
    flags = 0;
  };
  for (std::span<const Entry> rest = entries; !rest.empty();) {
    const std::span<const Entry> chain = TakeGroup(rest, [](const Entry& a, const Entry& b) {
      return a.lines.present() && a.lines == b.lines;
    });
    if (std::exchange(signature_hash, chain.back().signature_hash) != chain.back().signature_hash) {
      end_overload(Count(chains_));
    }
    flags |= chain.back().flags;
    AddChain(chain);
  }
  end_overload(Count(chains_));
  const uint32_t count = Count(chains_) - first;
  if (count > format::kMaxChainsOfMethod) {
    warn_(entries[0].line_number,
          absl::StrCat("the method has more than ", format::kMaxChainsOfMethod, " line ranges"));
  } else if (count > 0) {
    methods_.push_back({entries[0].name, {first, count}});
  }
}

void Builder::AddChain(std::span<const Entry> entries) {
  uint32_t rule_count = 0;
  for (const Entry& entry : entries) {
    if (entry.damaged) return;
    rule_count += entry.rules.count;
  }
  if (entries.size() > format::kMaxChainDepth || rule_count > format::kMaxRulesOfChain) {
    warn_(entries[0].line_number,
          absl::StrCat("the inline chain has more than ", format::kMaxChainDepth, " frames or ",
                       format::kMaxRulesOfChain, " rules"));
    return;
  }
  chains_.push_back(
      {entries[0].lines, {Count(positions_), Count(entries)}, {Count(rules_), rule_count}, 0});
  for (const Entry& entry : entries) {
    positions_.push_back(entry.position);
    const auto rules = class_rules_.begin() + entry.rules.first;
    rules_.insert(rules_.end(), rules, rules + entry.rules.count);
  }
}

// An obfuscated name with two meanings gets neither. Joined mappings may repeat a bare class line.
std::vector<format::Class> Builder::SortClasses() {
  std::stable_sort(classes_.begin(), classes_.end(), [&](const auto& a, const auto& b) {
    return Text(a.record.name) < Text(b.record.name);
  });
  std::vector<format::Class> sorted;
  for (std::span<const NumberedClass> rest = classes_; !rest.empty();) {
    const std::span<const NumberedClass> group =
        TakeGroup(rest, [](const auto& a, const auto& b) { return kSameName(a.record, b.record); });
    format::Class& kept = sorted.emplace_back(group[0].record);
    for (const auto& [other, line_number] : group.subspan(1)) {
      if (other.source != kept.source || (other.methods.count > 0 && kept.methods.count > 0)) {
        warn_(line_number, absl::StrCat("the obfuscated name is also defined on line ",
                                        group[0].line_number, ", so neither class is used"));
        sorted.pop_back();
        break;
      }
      if (other.methods.count > 0) kept = other;
    }
  }
  return sorted;
}

std::string Builder::Finish() {
  EndClass();
  std::vector<format::Class> classes = SortClasses();
  const format::Header header = {format::kMagic,
                                 {Count(classes), Count(sources_), Count(methods_), Count(chains_),
                                  Count(positions_), Count(rules_), Count(strings_.data())}};
  std::string out;
  const auto write = [&](auto&... tables) {
    out.reserve((sizeof header + ... + BytesOf(tables.data(), tables.size()).size()) +
                strings_.data().size());
    absl::StrAppend(&out, BytesOf(&header, 1));
    (MoveTo(out, tables), ...);
  };
  write(classes, sources_, methods_, chains_, positions_, rules_);
  out += strings_.data();
  return out;
}

}  // namespace telesym::r8
