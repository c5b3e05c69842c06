#include "core/index/builder.h"

#include <algorithm>
#include <limits>

#include "core/base/byte_reader.h"
#include "core/base/parallel.h"

namespace telesym {
namespace {

using index_format::kNoScope;

bool IsUsable(AddressRange range) {
  return range.start < range.end && range.size() <= std::numeric_limits<uint32_t>::max();
}

}  // namespace

IndexBuilder::IndexBuilder() { AddFile(""); }

uint32_t IndexBuilder::AddFile(absl::string_view path) {
  if (tables_.files.size() > SourcePosition::kMaxFile) return 0;
  const index_format::StringRef ref = tables_.strings.Add(path.substr(0, kMaxSymbolSize));
  const auto [entry, added] = file_by_path_.try_emplace(ref.offset, tables_.files.size());
  if (added) tables_.files.push_back(ref);
  return entry->second;
}

IndexBuilder::NameId IndexBuilder::AddName(absl::string_view linkage, absl::string_view qualified,
                                           uint64_t declaration_line) {
  const Name name = {
      .linkage = tables_.strings.Add(linkage.substr(0, kMaxSymbolSize)),
      .qualified =
          qualified_names_.Add(qualified == linkage ? "" : qualified.substr(0, kMaxSymbolSize)),
      .declaration_line = SourcePosition(0, declaration_line, 0).line(),
      .inlined_function = kNoScope,
  };
  const auto [entry, added] = name_by_content_.try_emplace(
      std::tuple(name.linkage.offset, name.qualified.offset, name.declaration_line),
      static_cast<NameId>(names_.size()));
  if (added) names_.push_back(name);
  return entry->second;
}

uint32_t IndexBuilder::AddFunction(const Name& name, AddressRange range, uint32_t marks) {
  tables_.functions.push_back({
      .start = range.start,
      .size = static_cast<uint32_t>(range.size()),
      .declaration_line = name.declaration_line,
      .marks = marks,
      .is_entry = 0,
      .is_indirect = 0,
      .linkage_name = name.linkage,
  });
  tables_.qualified_names.push_back(name.qualified);
  return tables_.functions.size() - 1;
}

std::optional<uint32_t> IndexBuilder::BeginFunction(NameId id, AddressRange range,
                                                    bool may_be_alias) {
  if (!IsUsable(range)) return std::nullopt;
  const Name& name = names_[static_cast<size_t>(id)];
  if (const auto [claim, added] = claims_.try_emplace(std::pair(range.start, range.end), id);
      !added) {
    const Name& first = names_[static_cast<size_t>(claim->second)];
    const bool both_named = first.linkage.size != 0 && name.linkage.size != 0;
    if (!may_be_alias && both_named && first.linkage.offset != name.linkage.offset) {
      MarkFolded(range.start);
    }
    return std::nullopt;
  }
  const auto scope = static_cast<uint32_t>(tables_.scopes.size());
  tables_.scopes.push_back({AddFunction(name, range, 0), kNoScope, {}});
  const auto row = static_cast<uint32_t>(rows_.size());
  open_run_ = &functions_.emplace_back(Run{range, scope, row, row});
  AddRow(range.start, scope, {});
  return scope;
}

uint32_t IndexBuilder::AddInlinedScope(NameId id, uint32_t caller, SourcePosition call) {
  Name& name = names_[static_cast<size_t>(id)];
  if (name.inlined_function == kNoScope) name.inlined_function = AddFunction(name, {}, 0);
  tables_.scopes.push_back({name.inlined_function, caller, call});
  tables_.properties.has_inlined_frames = 1;
  return tables_.scopes.size() - 1;
}

bool IndexBuilder::BeginLooseLines(AddressRange range) {
  if (!IsUsable(range)) return false;
  const auto row = static_cast<uint32_t>(rows_.size());
  open_run_ = &loose_lines_.emplace_back(Run{range, kNoScope, row, row});
  AddRow(range.start, kNoScope, {});
  return true;
}

void IndexBuilder::AddSymbol(const Symbol& symbol) {
  const absl::string_view name = symbol.name.substr(0, kMaxSymbolSize);
  if (!IsUsable(symbol.range) || name.empty() ||
      symbol_names_.size() + name.size() > std::numeric_limits<uint32_t>::max()) {
    return;
  }
  const index_format::StringRef ref = {static_cast<uint32_t>(symbol_names_.size()),
                                       static_cast<uint32_t>(name.size())};
  symbol_names_.append(name.data(), name.size());
  symbols_.push_back(
      {symbol.range, ref, symbol.nearest, symbol.preference, symbol.indirect, kNoScope});
}

void IndexBuilder::SetLayout(LayoutSource source, std::vector<Segment> segments) {
  tables_.properties.layout_source = source;
  tables_.segments = std::move(segments);
}

void IndexBuilder::NoteSource(SymbolSource source) {
  tables_.properties.symbol_source = std::max(tables_.properties.symbol_source, source);
}

void IndexBuilder::AddWarning(absl::string_view sentence) {
  tables_.warnings.push_back(tables_.strings.Add(sentence));
}

IndexBuilder::Savepoint IndexBuilder::Save() const {
  return {tables_.properties, tables_.functions.size(), tables_.scopes.size(),
          functions_.size(),  loose_lines_.size(),      folded_};
}

// Names, files and rows stay, with nothing that leads to them.
void IndexBuilder::RollBack(Savepoint savepoint) {
  for (const Run& run : std::span(functions_).subspan(savepoint.functions)) {
    claims_.erase(std::pair(run.range.start, run.range.end));
  }
  for (Name& name : names_) {
    if (name.inlined_function >= savepoint.function_records) name.inlined_function = kNoScope;
  }
  tables_.properties = savepoint.properties;
  tables_.functions.resize(savepoint.function_records);
  tables_.qualified_names.resize(savepoint.function_records);
  tables_.scopes.resize(savepoint.scopes);
  functions_.resize(savepoint.functions);
  loose_lines_.resize(savepoint.loose_lines);
  folded_ = std::move(savepoint.folded);
  open_run_ = nullptr;
}

absl::Status IndexBuilder::Finish(const File& out, int threads) {
  KeepOneSymbolPerRange();
  DropGhostFunctions();
  CompleteFunctions();
  const std::vector<Stretch> stretches = AssignAddresses();
  ParallelFor(threads, 2, [&](size_t task) {
    if (task == 0) return MergeRows(stretches);
    MarkEntries();
    AddRemainingSymbols();
  });
  rows_ = {};
  return WriteIndex(tables_, qualified_names_, out, threads);
}

}  // namespace telesym
