// The part of IndexBuilder that decides what a search by name finds.

#include <algorithm>
#include <tuple>

#include "core/index/builder.h"
#include "core/index/clone_suffix.h"

namespace telesym {

using index_format::kNoScope;

// The file of the function itself, and not of what is inlined at its start.
uint32_t IndexBuilder::OwnFile(const Run& run) const {
  index_format::Row row = rows_[run.first_row].row;
  while (row.scope != kNoScope && tables_.scopes[row.scope].caller != kNoScope) {
    row = {tables_.scopes[row.scope].caller, tables_.scopes[row.scope].call};
  }
  return row.position.file();
}

// Debug information gives a function's cold part and its clones the function's own name. Only a
// symbol tells them from its entry, so without one a name with several parts has no known entry.
void IndexBuilder::MarkEntries() {
  const auto identity = [&](const Run& run) {
    const index_format::Function& function = FunctionOf(run.scope);
    return std::tuple(function.linkage_name.offset, uint32_t{function.declaration_line},
                      OwnFile(run));
  };
  std::vector<const Run*> without_symbol;
  absl::flat_hash_set<uint32_t> their_names;
  for (const Run& run : functions_) {
    const auto symbol = std::ranges::lower_bound(
        symbols_, run.range.start, {}, [](const PendingSymbol& s) { return s.range.start; });
    if (symbol == symbols_.end() || symbol->range.start != run.range.start) {
      without_symbol.push_back(&run);
      their_names.insert(FunctionOf(run.scope).linkage_name.offset);
    } else {
      const absl::string_view name = SymbolName(*symbol);
      FunctionOf(run.scope).is_entry = SplitCloneSuffix(name).function == name;
    }
  }
  if (without_symbol.empty()) return;
  absl::flat_hash_map<std::tuple<uint32_t, uint32_t, uint32_t>, uint32_t> parts;
  for (const Run& run : functions_) {
    if (their_names.contains(FunctionOf(run.scope).linkage_name.offset)) ++parts[identity(run)];
  }
  for (const Run* run : without_symbol)
    FunctionOf(run->scope).is_entry = parts[identity(*run)] == 1;
}

// Gives each symbol a record, unless there is one that says the same.
void IndexBuilder::AddRemainingSymbols() {
  absl::flat_hash_map<std::pair<uint64_t, uint32_t>, uint32_t> records;
  records.reserve(symbols_.size() + aliases_.size());
  for (uint32_t i = 0; i < tables_.functions.size(); ++i) {
    const index_format::Function& function = tables_.functions[i];
    if (function.size != 0) records.try_emplace({function.start, function.linkage_name.offset}, i);
  }
  for (const std::vector<PendingSymbol>* symbols : {&symbols_, &aliases_}) {
    for (const PendingSymbol& symbol : *symbols) {
      const index_format::StringRef linkage = symbol.scope != kNoScope
                                                  ? FunctionOf(symbol.scope).linkage_name
                                                  : tables_.strings.Add(SymbolName(symbol));
      const Name name = {linkage, {}, 0, kNoScope};
      auto [record, added] = records.try_emplace({symbol.range.start, name.linkage.offset});
      if (!added && !symbol.nearest) {
        // Debug information joins a function and a cold part that follows it at once.
        index_format::Function& other = tables_.functions[record->second];
        added = other.size != symbol.range.size() || (other.marks & index_format::kNearest) != 0;
        if (added) other.is_entry = 0;
      }
      if (added) {
        const uint32_t marks = symbol.nearest ? uint32_t{index_format::kNearest} : 0;
        record->second = AddFunction(name, symbol.range, marks);
      }
      tables_.functions[record->second].is_entry = 1;
      tables_.functions[record->second].is_indirect |= symbol.indirect;
    }
  }
}

}  // namespace telesym
