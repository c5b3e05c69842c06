// Collects what the format readers find, and merges it into one index.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "core/base/file.h"
#include "core/base/large_vector.h"
#include "core/index/format.h"
#include "core/index/string_pool.h"
#include "core/index/writer.h"

namespace telesym {

// A name for a range of code, from a symbol table or the like.
struct Symbol {
  absl::string_view name;
  AddressRange range;
  // The file gave no size, so the range only runs to the next symbol.
  bool nearest = false;
  // Among symbols at one address, the highest names it.
  uint8_t preference = 0;
  // A GNU indirect function: the code only chooses the real one.
  bool indirect = false;
};

// An address is answered by a function if one covers it, else by a symbol, with loose lines if
// there are any. The same calls always give the same bytes.
class IndexBuilder {
 public:
  enum class NameId : uint32_t {};

  IndexBuilder();

  // The number of a source file, for a SourcePosition.
  uint32_t AddFile(absl::string_view path);
  // `qualified` is the name for people, if `linkage` cannot be demangled into one. A function
  // whose `linkage` is empty takes the name of the symbol at its start.
  NameId AddName(absl::string_view linkage, absl::string_view qualified, uint64_t declaration_line);

  // Starts one contiguous part of a function and returns its scope; AddRow describes its code.
  // Returns nothing if an earlier function claimed the same range. If that one has another name,
  // the two were folded by the linker, unless `may_be_alias`.
  std::optional<uint32_t> BeginFunction(NameId name, AddressRange range, bool may_be_alias = false);
  // Says that the function last begun may have another's rows if it turns out to be folded. It then
  // keeps only its name.
  void DropRowsIfFolded() { open_run_->drop_rows_if_folded = true; }
  // Gives the function last begun one of the marks.
  void Mark(index_format::Mark mark) { FunctionOf(open_run_->scope).marks |= mark; }
  // A scope for a function inlined into the scope `caller`. The reader keeps chains within
  // kMaxInlineDepth.
  uint32_t AddInlinedScope(NameId name, uint32_t caller, SourcePosition call);
  // Starts loose lines: those of code for which the reader knows no function. Their rows have the
  // scope kNoScope. Returns false if the range is unusable.
  bool BeginLooseLines(AddressRange range);
  // Describes the code from `address` to the next row. Addresses must not fall, and the first is
  // the start of the range that was last begun.
  void AddRow(uint64_t address, uint32_t scope, SourcePosition position) {
    Run& run = *open_run_;
    const PendingRow next = {static_cast<uint32_t>(address - run.range.start), {scope, position}};
    if (rows_.size() > run.first_row && rows_.back().offset == next.offset) rows_.pop_back();
    if (rows_.size() == run.first_row || rows_.back().row != next.row) rows_.push_back(next);
    run.end_row = rows_.size();
  }

  void AddSymbol(const Symbol& symbol);
  // Says that several functions share the code that starts at `address`.
  void MarkFolded(uint64_t address) { folded_.insert(address); }

  // Addresses outside the code, the functions and the symbols are out of range.
  void AddCode(AddressRange range) { tables_.code.push_back(range); }
  void SetLayout(LayoutSource source, std::vector<Segment> segments);
  void SetArchitecture(Architecture architecture) {
    tables_.properties.architecture = architecture;
  }
  void SetKernelStext(uint64_t address) { tables_.properties.kernel_stext = address; }
  void SetAddressBase(AddressBase base) { tables_.properties.address_base = base; }
  // The index names the richest source that was noted.
  void NoteSource(SymbolSource source);
  SymbolSource richest_source() const { return tables_.properties.symbol_source; }
  void AddWarning(absl::string_view sentence);
  void Attach(Attachment kind, std::string bytes) {
    tables_.attachments[static_cast<size_t>(kind)] = std::move(bytes);
  }

  // For a reader that learns only at the end whether its input was sound. RollBack forgets the
  // functions, lines, folding and sources that were added since Save.
  struct Savepoint {
    index_format::Properties properties;
    size_t function_records;
    size_t scopes;
    size_t functions;
    size_t loose_lines;
    absl::flat_hash_set<uint64_t> folded;
  };
  Savepoint Save() const;
  void RollBack(Savepoint savepoint);

  // Writes the index to the empty file `out`. Call it once.
  absl::Status Finish(const File& out, int threads = 1);

 private:
  struct Name {
    index_format::StringRef linkage;
    index_format::StringRef qualified;
    uint32_t declaration_line;
    uint32_t inlined_function;  // kNoScope until it is first inlined.
  };
  // A function's part or some loose lines, with its rows: rows_[first_row, end_row).
  struct Run {
    AddressRange range;
    uint32_t scope;
    uint32_t first_row;
    uint32_t end_row;
    bool drop_rows_if_folded = false;
  };
  struct PendingRow {
    uint32_t offset;  // From the start of its run.
    index_format::Row row;
  };
  struct PendingSymbol {
    AddressRange range;
    index_format::StringRef name;  // In symbol_names_.
    bool nearest;
    uint8_t preference;
    bool indirect;
    uint32_t scope;  // kNoScope until it first answers for an address.
  };
  // Addresses, and the function's part or the symbol that answers for them.
  struct Stretch {
    AddressRange range;
    uint32_t number;  // In functions_ or symbols_.
    bool is_function;
  };

  uint32_t AddFunction(const Name& name, AddressRange range, uint32_t marks);
  absl::string_view SymbolName(const PendingSymbol& symbol) const;
  index_format::Function& FunctionOf(uint32_t scope);

  // The steps of Finish, in merge.cc.
  void KeepOneSymbolPerRange();
  void DropGhostFunctions();
  void CompleteFunctions();
  std::vector<Run> DisjointLooseLines();
  std::vector<Stretch> AssignAddresses();
  void GiveScope(PendingSymbol& symbol);
  void MergeRows(std::span<const Stretch> stretches);
  void CopyRows(const Run& run, AddressRange range, uint32_t scope_if_loose);
  void CopySymbol(const PendingSymbol& symbol, AddressRange range, std::span<const Run> loose);
  // The steps in entries.cc. They may run beside MergeRows, which reads nothing that they change.
  void MarkEntries();
  void AddRemainingSymbols();
  uint32_t OwnFile(const Run& run) const;

  IndexTables tables_;
  StringPool qualified_names_;
  absl::flat_hash_map<uint32_t, uint32_t> file_by_path_;
  std::vector<Name> names_;
  absl::flat_hash_map<std::tuple<uint32_t, uint32_t, uint32_t>, NameId> name_by_content_;
  absl::flat_hash_map<std::pair<uint64_t, uint64_t>, NameId> claims_;
  std::vector<Run> functions_;
  std::vector<Run> loose_lines_;
  Run* open_run_ = nullptr;
  LargeVector<PendingRow> rows_;
  std::vector<PendingSymbol> symbols_;
  std::vector<PendingSymbol> aliases_;  // Those that KeepOneSymbolPerRange took out.
  std::string symbol_names_;
  absl::flat_hash_set<uint64_t> folded_;
};

}  // namespace telesym
