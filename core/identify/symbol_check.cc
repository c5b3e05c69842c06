#include "core/identify/symbol_check.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/index/clone_suffix.h"

namespace telesym::identify {
namespace {

using enum PrintedSymbol::Agreement;

// Longer names are compared by their beginnings.
constexpr size_t kMaxNameSize = 4096;
// How many names are compared in the search for aliases, for each symbol on average.
constexpr size_t kMaxAliases = 256;

bool IsMangled(absl::string_view name) {
  return absl::StartsWith(name, "_Z") || absl::StartsWith(name, "_R");
}

// "f" for "int a::B<int>::f<char>(int) const". Demanglers spell the rest in different ways.
absl::string_view BareName(absl::string_view name) {
  absl::string_view bare;
  size_t depth = 0;
  while (!name.empty()) {
    if (absl::ConsumePrefix(&name, "(anonymous namespace)")) continue;
    const size_t size = std::min(name.find_first_of("<>[]():* &"), name.size());
    if (depth == 0 && size != 0) bare = name.substr(0, size);
    if (bare == "operator" || size == name.size() || (depth == 0 && name[size] == '(')) break;
    if (name[size] == '<' || name[size] == '[') ++depth;
    if (depth != 0 && (name[size] == '>' || name[size] == ']')) --depth;
    name.remove_prefix(size + 1);
  }
  return bare;
}

// Without a version, or a compiler's suffix.
absl::string_view Plain(absl::string_view symbol) {
  return SplitCloneSuffix(symbol.substr(0, std::min(symbol.find('@'), kMaxNameSize))).function;
}

bool HasName(const Index& index, uint32_t function, absl::string_view printed) {
  printed = Plain(printed.substr(0, kMaxNameSize));
  const absl::string_view linkage = Plain(index.LinkageName(function).substr(0, kMaxNameSize));
  if (printed == linkage) return true;
  const absl::string_view display = index.DisplayName(function).substr(0, kMaxNameSize);
  const absl::string_view bare = BareName(display.empty() ? linkage : display);
  if (!IsMangled(printed)) return BareName(printed) == bare;
  // Debug information for line tables alone has no linkage names.
  return !IsMangled(linkage) && absl::StrContains(printed, absl::StrCat(bare.size(), bare));
}

PrintedSymbol::Agreement Check(const Candidate& candidate, const PrintedSymbol& symbol) {
  const Index& index = *candidate.index;
  for (const uint64_t start : {symbol.start, symbol.other_start}) {
    const std::optional<FunctionPart> part = candidate.FunctionAt(start);
    if (!part || part->range.start != start) continue;
    if (HasName(index, part->number, symbol.name)) return kAgrees;
    // Only a full symbol table has all the names of a function.
    const SymbolSource source = index.properties().symbol_source;
    const bool has_all_names =
        source == SymbolSource::kSymbolTable || source == SymbolSource::kDwarf;
    const bool comparable = IsMangled(symbol.name) || !IsMangled(index.LinkageName(part->number)) ||
                            !index.DisplayName(part->number).empty();
    return has_all_names && comparable ? kDisagrees : kUnknown;
  }
  for (const uint64_t address : {symbol.address, symbol.start}) {
    const std::optional<FunctionPart> part = candidate.FunctionAt(address);
    if (part && !part->nearest) return kDisagrees;
  }
  return kUnknown;
}

void CheckAliases(const Index& index, std::span<PrintedSymbol> symbols) {
  using Wanted = std::pair<uint64_t, PrintedSymbol*>;
  std::vector<Wanted> wanted;
  for (PrintedSymbol& symbol : symbols) {
    if (symbol.agreement == kAgrees) continue;
    wanted.emplace_back(symbol.start, &symbol);
    if (symbol.other_start != symbol.start) wanted.emplace_back(symbol.other_start, &symbol);
  }
  std::ranges::sort(wanted);
  size_t budget = kMaxAliases * wanted.size();
  for (uint32_t i = 0; i < index.function_count() && budget != 0; ++i) {
    const index_format::Function record = index.FunctionAt(i);
    if (record.size == 0) continue;
    for (const Wanted& one : std::ranges::equal_range(wanted, record.start, {}, &Wanted::first)) {
      if (budget != 0) --budget;
      if (HasName(index, i, one.second->name)) one.second->agreement = kAgrees;
    }
  }
}

}  // namespace

void CheckSymbols(const Candidate& candidate, std::span<PrintedSymbol> symbols, bool with_aliases) {
  for (PrintedSymbol& symbol : symbols) symbol.agreement = Check(candidate, symbol);
  if (with_aliases) CheckAliases(*candidate.index, symbols);
}

}  // namespace telesym::identify
