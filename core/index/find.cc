#include "core/index/find.h"

#include <algorithm>
#include <optional>
#include <string>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/index/clone_suffix.h"

namespace telesym {
namespace {

// Best first.
enum class Match { kLinkageName, kNameForPeople, kClone };

// Takes a last group in brackets, with any nested in it, off `text`.
bool ConsumeGroup(absl::string_view& text, char open, char close) {
  if (text.empty() || text.back() != close) return false;
  size_t depth = 0;
  for (size_t i = text.size(); i-- > 0;) {
    if (text[i] == close) ++depth;
    if (text[i] == open && --depth == 0) {
      text = text.substr(0, i);
      return true;
    }
  }
  return false;
}

// Whether `name` is `full`, or what remains of it as its parts are dropped from the end.
bool Abbreviates(absl::string_view name, absl::string_view full) {
  absl::string_view qualifiers_dropped = full;
  for (const absl::string_view qualifier : {" &&", " &", " volatile", " const"}) {
    absl::ConsumeSuffix(&qualifiers_dropped, qualifier);
  }
  absl::string_view parameters_dropped = qualifiers_dropped;
  ConsumeGroup(parameters_dropped, '(', ')');
  absl::string_view bare = parameters_dropped;
  // Only a template's name starts with its return type.
  const bool has_return_type = ConsumeGroup(bare, '<', '>') && !absl::StrContains(bare, " to ");
  // These end "operator<< <int>" and Rust's "f::<u8>".
  if (!absl::ConsumeSuffix(&bare, " ")) absl::ConsumeSuffix(&bare, "::");
  for (absl::string_view form : {full, qualifiers_dropped, parameters_dropped, bare}) {
    if (!absl::ConsumeSuffix(&form, name)) continue;
    if (form.empty() || (has_return_type && form.back() == ' ')) return true;
  }
  return false;
}

bool IsNameForPeople(absl::string_view name, absl::string_view full) {
  if (Abbreviates(name, full)) return true;
  // The source spells neither of these.
  constexpr absl::string_view kAnonymous = "(anonymous namespace)::";
  constexpr absl::string_view kAbiTag = "[abi:cxx11]";
  return (absl::StrContains(full, kAnonymous) || absl::StrContains(full, kAbiTag)) &&
         Abbreviates(name, absl::StrReplaceAll(full, {{kAnonymous, ""}, {kAbiTag, ""}}));
}

std::optional<Match> Compare(absl::string_view name, const FoundFunction& function) {
  if (function.linkage_name == name) return Match::kLinkageName;
  const SplitSymbol split = SplitCloneSuffix(function.linkage_name);
  if (split.is_part) return std::nullopt;
  if (function.display_name == name) return Match::kNameForPeople;
  const absl::string_view display = function.display_name;
  const absl::string_view full =
      display.empty() ? split.function : display.substr(0, display.find(" [clone "));
  if (split.function != name && !IsNameForPeople(name, full)) return std::nullopt;
  return split.function == function.linkage_name ? Match::kNameForPeople : Match::kClone;
}

}  // namespace

std::vector<FoundFunction> FindFunctions(const Index& index, absl::string_view name, size_t limit) {
  if (name.empty()) return {};
  struct Candidate {
    Match match;
    uint32_t number;
    FoundFunction function;
  };
  std::vector<Candidate> candidates;
  // A forged index could give one huge name to every function.
  uint64_t budget = 8 * index.size() + (64 << 20);
  for (uint32_t i = 0; i < index.function_count(); ++i) {
    const index_format::Function record = index.FunctionAt(i);
    if (record.is_entry == 0) continue;
    const FoundFunction function = {
        .linkage_name = index.LinkageName(i),
        .display_name = index.DisplayName(i),
        .address = VirtualAddress{record.start},
        .size = (record.marks & index_format::kNearest) != 0 ? 0 : record.size,
        .indirect = record.is_indirect != 0,
    };
    const uint64_t cost = function.linkage_name.size() + function.display_name.size();
    if (cost > budget) break;
    budget -= cost;
    if (const auto match = Compare(name, function)) candidates.push_back({*match, i, function});
  }
  // Symbols' records come last, and tell overloads apart where DWARF has only a plain name.
  std::ranges::sort(candidates, [](const Candidate& a, const Candidate& b) {
    return std::tie(a.function.address, a.match, b.number) <
           std::tie(b.function.address, b.match, a.number);
  });
  std::vector<FoundFunction> found;
  for (const Candidate& candidate : candidates) {
    if (found.size() == limit) break;
    if (found.empty() || found.back().address != candidate.function.address) {
      found.push_back(candidate.function);
    }
  }
  return found;
}

}  // namespace telesym
