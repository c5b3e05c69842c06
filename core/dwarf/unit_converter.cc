#include "core/dwarf/unit_converter.h"

#include <dwarf.h>

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "core/base/status_macros.h"
#include "core/dwarf/line_matcher.h"
#include "core/dwarf/line_table.h"
#include "core/dwarf/unit_scan.h"
#include "core/index/overlay.h"

namespace telesym::dwarf {
namespace {

class UnitConverter {
 public:
  UnitConverter(Unit& unit, const UnitScan& scan, const LineTable& lines, NameFinder& names,
                IndexBuilder& builder)
      : scan_(scan),
        lines_(lines),
        matcher_(lines),
        names_(names),
        builder_(builder),
        // An assembler describes each of a function's aliases as a function.
        has_aliases_(unit.root()[kLanguage].number == DW_LANG_Mips_Assembler),
        files_(lines.file_count(), kNone),
        built_(scan.scopes.size()) {
    names_.SetCurrent(&unit, &scan.outline);
  }
  UnitConverter(const UnitConverter&) = delete;
  UnitConverter& operator=(const UnitConverter&) = delete;
  ~UnitConverter() { names_.SetCurrent(nullptr, nullptr); }

  void AddFunction(const FunctionCode& function) {
    const DieRef origin = scan_.scopes[function.scope].origin;
    const IndexBuilder::NameId name = names_.Add(origin, builder_);
    for (const AddressRange& part : function.parts.ranges()) {
      const LineMatcher::Match match = matcher_.Claim(part, origin);
      if (match.folded) builder_.MarkFolded(part.start);
      const std::optional<uint32_t> root = builder_.BeginFunction(name, part, has_aliases_);
      if (!root) continue;
      built_[function.scope] = {*root, *root};
      AddPart(part, *root, function.innermost, match.rows);
    }
  }

  void AddLooseLines(const AddressSet& own_code) {
    // When lld folds a function away, it takes it out of the unit's ranges but keeps its lines.
    for (const LineSequence& sequence : lines_.sequences()) {
      if (own_code.Find(sequence.range.start) == nullptr) builder_.MarkFolded(sequence.range.start);
    }
    for (auto [range, rows] : matcher_.Rest()) {
      if (builder_.BeginLooseLines(range)) AddRows(range, index_format::kNoScope, rows);
    }
  }

 private:
  // A scope as the builder knows it. Each part of a function has its own chain of scopes.
  struct Built {
    uint32_t part = kNone;
    uint32_t scope = kNone;
  };

  void AddPart(AddressRange part, uint32_t root, std::span<const ScopeRange> innermost,
               std::span<const LineRow> rows) {
    auto piece = std::ranges::upper_bound(innermost, part.start, {},
                                          [](const ScopeRange& r) { return r.range.end; });
    for (; piece != innermost.end() && piece->range.start < part.end; ++piece) {
      const AddressRange range = {std::max(piece->range.start, part.start),
                                  std::min(piece->range.end, part.end)};
      AddRows(range, BuildScope(piece->scope, root), rows);
    }
  }

  // Describes `range`, and moves `rows` on to the last one that it used.
  void AddRows(AddressRange range, uint32_t scope, std::span<const LineRow>& rows) {
    if (rows.empty() || rows[0].address > range.start) builder_.AddRow(range.start, scope, {});
    size_t i = 0;
    for (; i < rows.size() && rows[i].address < range.end; ++i) {
      const LineRow& row = rows[i];
      const uint64_t address = std::max(row.address, range.start);
      if (i + 1 < rows.size() && rows[i + 1].address <= address) continue;
      builder_.AddRow(address, scope, Position(row.file, row.line, row.column));
    }
    if (i > 0) rows = rows.subspan(i - 1);
  }

  uint32_t BuildScope(uint32_t number, uint32_t root) {
    if (built_[number].part != root) {
      const CodeScope& scope = scan_.scopes[number];
      const uint32_t caller = BuildScope(scope.caller, root);
      const SourcePosition call = Position(scope.call_file, scope.call_line, scope.call_column);
      built_[number] = {root, builder_.AddInlinedScope(InlinedName(scope.origin), caller, call)};
    }
    return built_[number].scope;
  }

  SourcePosition Position(uint32_t file, uint32_t line, uint32_t column) {
    if (file >= files_.size()) return {0, line, column};
    if (files_[file] == kNone) [[unlikely]] {
      AddFile(file);
    }
    return {files_[file], line, column};
  }

  // Apart from Position, so that it stays small enough to be inlined.
  [[gnu::noinline]] void AddFile(uint32_t file) {
    files_[file] = builder_.AddFile(lines_.Path(file));
  }

  IndexBuilder::NameId InlinedName(DieRef origin) {
    const auto [entry, added] = inlined_names_.try_emplace(std::pair(origin.unit, origin.offset));
    if (added) entry->second = names_.Add(origin, builder_);
    return entry->second;
  }

  const UnitScan& scan_;
  const LineTable& lines_;
  LineMatcher matcher_;
  NameFinder& names_;
  IndexBuilder& builder_;
  const bool has_aliases_;
  std::vector<uint32_t> files_;
  std::vector<Built> built_;
  absl::flat_hash_map<std::pair<const Unit*, uint64_t>, IndexBuilder::NameId> inlined_names_;
};

// The part of `code` that the unit claims. gold leaves a discarded function at its offset in its
// section, which can look like a live address; the unit's own range then starts at 0, and tells.
absl::StatusOr<AddressSet> CodeOfUnit(const Unit& unit, const AddressSet& code,
                                      uint64_t address_mask) {
  if (!unit.HasCode()) return code;
  std::vector<AddressRange> ranges;
  if (!unit.AppendRanges(unit.root(), ranges)) {
    return absl::DataLossError("its address ranges cannot be read");
  }
  for (AddressRange& range : ranges) {
    range.start &= address_mask;
    const AddressRange* holder = code.Find(range.start);
    range.end = holder != nullptr ? std::min(range.end, holder->end) : 0;
  }
  return AddressSet(std::move(ranges));
}

FunctionCode CodeOfFunction(uint32_t scope, std::span<ScopeRange> ranges) {
  std::vector<AddressRange> own;
  for (const ScopeRange& range : ranges) {
    if (range.scope == scope) own.push_back(range.range);
  }
  FunctionCode code = {scope, AddressSet(std::move(own)), {}};
  code.innermost.reserve(2 * ranges.size() - 1);
  const auto worse = [](const ScopeRange& a, const ScopeRange& b) {
    return std::tie(a.scope, a.range.start) < std::tie(b.scope, b.range.start);
  };
  Overlay(ranges, worse, [&](AddressRange range, const ScopeRange& best) {
    code.innermost.push_back({range, best.scope});
  });
  return code;
}

std::vector<FunctionCode> TakeFunctions(UnitScan& scan) {
  std::vector<ScopeRange> ranges = std::move(scan.ranges);
  std::vector<FunctionCode> functions;
  for (auto first = ranges.begin(); first != ranges.end();) {
    const uint32_t function = first->scope;
    const auto last = std::find_if(first, ranges.end(), [&](const ScopeRange& range) {
      return scan.scopes[range.scope].function != function;
    });
    functions.push_back(CodeOfFunction(function, {first, last}));
    first = last;
  }
  return functions;
}

}  // namespace

absl::StatusOr<ParsedUnit> ParseUnit(Unit& unit, const AddressSet& code, uint64_t address_mask) {
  ASSIGN_OR_RETURN(AddressSet own_code, CodeOfUnit(unit.linked(), code, address_mask));
  UnitScan scan = own_code.ranges().empty() ? UnitScan() : ScanUnit(unit, own_code, address_mask);
  std::vector<FunctionCode> functions = TakeFunctions(scan);
  absl::StatusOr<LineTable> lines = LineTable::Open(unit);
  absl::Status status = lines.ok() ? lines->ReadSequences(code) : lines.status();
  if (!lines.ok()) lines = LineTable(unit);
  return ParsedUnit{&unit,
                    std::move(own_code),
                    std::move(scan),
                    std::move(functions),
                    *std::move(lines),
                    std::move(status)};
}

absl::Status ConvertUnit(const ParsedUnit& parsed, NameFinder& names, IndexBuilder& builder) {
  UnitConverter converter(*parsed.unit, parsed.scan, parsed.lines, names, builder);
  for (const FunctionCode& function : parsed.functions) converter.AddFunction(function);
  // Past damage, a line may belong to an inlined call that was never seen.
  if (parsed.scan.status.ok()) converter.AddLooseLines(parsed.own_code);
  return parsed.lines_status.ok() ? parsed.scan.status : parsed.lines_status;
}

}  // namespace telesym::dwarf
