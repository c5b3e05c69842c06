// The part of IndexBuilder that decides which function or symbol answers for each address.

#include <algorithm>
#include <tuple>

#include "core/index/builder.h"
#include "core/index/demangle.h"
#include "core/index/overlay.h"

namespace telesym {
namespace {

using index_format::kNoScope;

// C names at one address are usually aliases, and so are a C++ constructor's variants, which
// demangle alike. Two C++ or Rust names that read differently are different functions.
bool NameDifferentFunctions(absl::string_view a, absl::string_view b) {
  std::string first;
  std::string second;
  if (a == b || !AppendDemangled(a, first) || !AppendDemangled(b, second)) return false;
  // Compilers name local aliases "f.localalias", which demangles to "f() [clone .localalias]".
  const auto without_clone = [](const std::string& name) {
    return name.substr(0, name.find(" [clone "));
  };
  return without_clone(first) != without_clone(second);
}

template <typename T>
void ReserveOnHugePages(std::vector<T>& table, size_t count) {
  table.reserve(count);
  PreferHugePages(table.data(), count * sizeof(T));
}

}  // namespace

absl::string_view IndexBuilder::SymbolName(const PendingSymbol& symbol) const {
  return {symbol_names_.data() + symbol.name.offset, symbol.name.size};
}

index_format::Function& IndexBuilder::FunctionOf(uint32_t scope) {
  return tables_.functions[tables_.scopes[scope].function];
}

// Leaves the symbols by address, and best first at each.
void IndexBuilder::KeepOneSymbolPerRange() {
  const auto tie_break = [&](const PendingSymbol& symbol) {
    // Of aliases such as `malloc` and `__libc_malloc`, people know the plainer.
    const absl::string_view name = SymbolName(symbol);
    return std::tuple(symbol.nearest, symbol.range.end, name.find_first_not_of('_'),
                      -symbol.preference, name.size(), name);
  };
  std::ranges::sort(symbols_, [&](const PendingSymbol& a, const PendingSymbol& b) {
    if (a.range.start != b.range.start) return a.range.start < b.range.start;
    return tie_break(a) < tie_break(b);
  });
  size_t kept = 0;
  for (const PendingSymbol& symbol : symbols_) {
    const PendingSymbol* last = kept == 0 ? nullptr : &symbols_[kept - 1];
    if (last == nullptr || last->range != symbol.range) {
      symbols_[kept++] = symbol;
      continue;
    }
    aliases_.push_back(symbol);
    if (!folded_.contains(symbol.range.start) &&
        NameDifferentFunctions(SymbolName(*last), SymbolName(symbol))) {
      MarkFolded(symbol.range.start);
    }
  }
  symbols_.resize(kept);
}

// gold leaves a discarded function at its offset in its section, which may fall inside live code.
// The live function is the one whose range a symbol confirms.
void IndexBuilder::DropGhostFunctions() {
  const auto start_of = [](const PendingSymbol& symbol) { return symbol.range.start; };
  std::erase_if(functions_, [&](const Run& run) {
    const auto after = std::ranges::upper_bound(symbols_, run.range.start, {}, start_of);
    if (after == symbols_.begin()) return false;
    bool displaces_another = false;
    for (const PendingSymbol& symbol :
         std::ranges::equal_range(symbols_, after[-1].range.start, {}, start_of)) {
      if (symbol.range == run.range) return false;
      displaces_another |= !symbol.nearest && symbol.range.Contains(run.range.start) &&
                           claims_.contains(std::pair(symbol.range.start, symbol.range.end));
    }
    return displaces_another;
  });
}

void IndexBuilder::CompleteFunctions() {
  for (Run& run : functions_) {
    index_format::Function& function = FunctionOf(run.scope);
    if (folded_.contains(run.range.start)) {
      function.marks |= index_format::kFolded;
      if (run.drop_rows_if_folded) {
        rows_[run.first_row].row = {run.scope, {}};
        run.end_row = run.first_row + 1;
      }
    } else if (function.linkage_name.size == 0) {
      const auto symbol = std::ranges::lower_bound(
          symbols_, run.range.start, {}, [](const PendingSymbol& s) { return s.range.start; });
      if (symbol != symbols_.end() && symbol->range.start == run.range.start) {
        function.linkage_name = tables_.strings.Add(SymbolName(*symbol));
      }
    }
  }
}

// By address. Where runs overlap, nobody can tell whose lines are whose, so only the first is kept.
std::vector<IndexBuilder::Run> IndexBuilder::DisjointLooseLines() {
  std::ranges::stable_sort(loose_lines_, {}, [](const Run& run) { return run.range.start; });
  std::vector<Run> runs;
  for (const Run& run : loose_lines_) {
    if (runs.empty() || runs.back().range.end <= run.range.start) runs.push_back(run);
  }
  return runs;
}

std::vector<IndexBuilder::Stretch> IndexBuilder::AssignAddresses() {
  enum Layer { kNearestSymbol, kSizedSymbol, kFunction };
  struct Candidate {
    AddressRange range;
    Layer layer;
    uint32_t number;
  };
  std::vector<Candidate> candidates;
  candidates.reserve(functions_.size() + symbols_.size());
  for (uint32_t i = 0; i < symbols_.size(); ++i) {
    const PendingSymbol& symbol = symbols_[i];
    candidates.push_back({symbol.range, symbol.nearest ? kNearestSymbol : kSizedSymbol, i});
  }
  for (uint32_t i = 0; i < functions_.size(); ++i) {
    candidates.push_back({functions_[i].range, kFunction, i});
  }
  // Within a layer the one that starts later is nested in the other, and wins.
  const auto worse = [](const Candidate& a, const Candidate& b) {
    return std::tie(a.layer, a.range.start, b.number) < std::tie(b.layer, b.range.start, a.number);
  };
  std::vector<Stretch> stretches;
  stretches.reserve(candidates.size());
  Overlay(std::span(candidates), worse, [&](AddressRange range, const Candidate& best) {
    stretches.push_back({range, best.number, best.layer == kFunction});
    if (best.layer != kFunction) GiveScope(symbols_[best.number]);
  });
  return stretches;
}

void IndexBuilder::GiveScope(PendingSymbol& symbol) {
  if (symbol.scope != kNoScope) return;
  const Name name = {tables_.strings.Add(SymbolName(symbol)), {}, 0, kNoScope};
  uint32_t marks = 0;
  if (symbol.nearest) marks |= index_format::kNearest;
  if (folded_.contains(symbol.range.start)) marks |= index_format::kFolded;
  symbol.scope = tables_.scopes.size();
  tables_.scopes.push_back({AddFunction(name, symbol.range, marks), kNoScope, {}});
}

void IndexBuilder::MergeRows(std::span<const Stretch> stretches) {
  const std::vector<Run> loose = DisjointLooseLines();
  const size_t expected = rows_.size() + 2 * (stretches.size() + loose.size());
  ReserveOnHugePages(tables_.addresses, expected);
  ReserveOnHugePages(tables_.rows, expected);
  for (const auto& [range, number, is_function] : stretches) {
    if (is_function) {
      CopyRows(functions_[number], range, kNoScope);
    } else {
      CopySymbol(symbols_[number], range, loose);
    }
    tables_.Append(range.end, {});
    if (!tables_.code.empty() && tables_.code.back().end == range.start) {
      tables_.code.back().end = range.end;
    } else {
      tables_.code.push_back(range);
    }
  }
}

void IndexBuilder::CopyRows(const Run& run, AddressRange range, uint32_t scope_if_loose) {
  const PendingRow* row = rows_.data() + run.first_row;
  const PendingRow* const end = rows_.data() + run.end_row;
  if (range.start != run.range.start) {
    row =
        std::ranges::upper_bound(row, end, range.start - run.range.start, {}, &PendingRow::offset) -
        1;
  }
  const auto merged = [&](const PendingRow& pending) -> index_format::Row {
    return {run.scope == kNoScope ? scope_if_loose : pending.row.scope, pending.row.position};
  };
  tables_.Append(range.start, merged(*row));
  // AddRow has seen to it that each differs from the one before.
  for (++row; row != end && run.range.start + row->offset < range.end; ++row) {
    tables_.addresses.emplace_back(run.range.start + row->offset);
    tables_.rows.emplace_back(merged(*row));
  }
}

void IndexBuilder::CopySymbol(const PendingSymbol& symbol, AddressRange range,
                              std::span<const Run> loose) {
  tables_.Append(range.start, {symbol.scope, {}});
  if (folded_.contains(symbol.range.start)) return;  // The lines may be another function's.
  auto run =
      std::ranges::upper_bound(loose, range.start, {}, [](const Run& r) { return r.range.end; });
  for (; run != loose.end() && run->range.start < range.end; ++run) {
    const AddressRange common = {std::max(range.start, run->range.start),
                                 std::min(range.end, run->range.end)};
    CopyRows(*run, common, symbol.scope);
    tables_.Append(common.end, {symbol.scope, {}});
  }
}

}  // namespace telesym
