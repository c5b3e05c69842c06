#include "core/breakpad/records.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/breakpad/function.h"
#include "core/breakpad/text.h"

namespace telesym::breakpad {
namespace {

constexpr uint64_t kMaxWarnings = 5;

class Reader {
 public:
  Reader(const Header& header, uint64_t load_address, IndexBuilder& builder)
      : builder_(builder),
        load_address_(load_address),
        address_mask_(CodeAddressMask(header.architecture.value_or(Architecture::kOther))) {}

  // Returns false if the rest of the file is not this module's.
  bool Read(const Line& line) {
    line_number_ = line.number;
    Fields fields(line.text);
    const absl::string_view kind = fields.Word();
    if (kind == "STACK" || kind == "INFO") return true;
    if (kind == "MODULE") {
      Warn("a second module starts here; upload each as a file of its own");
      return false;
    }
    if (!line.whole) {
      Warn("it has no newline, so it may be truncated and is left out");
      if (kind == "INLINE") KeepOnlyTheName();
    } else if (kind == "FILE") {
      ReadFile(fields);
    } else if (kind == "INLINE_ORIGIN") {
      ReadOrigin(fields);
    } else if (kind == "FUNC") {
      ReadFunction(fields);
    } else if (kind == "INLINE") {
      ReadInline(fields);
    } else if (kind == "PUBLIC") {
      ReadPublic(fields);
    } else if (std::ranges::all_of(kind, absl::ascii_isxdigit)) {
      ReadSourceLine(Fields(line.text));
    } else {
      // It may have been a FUNC or an INLINE, so the lines that follow are nobody's.
      Abandon("it is not a Breakpad record");
    }
    return true;
  }

  std::vector<std::string> Finish() {
    EndFunction();
    // Mozilla's dump_syms marks each section with a PUBLIC. For a program with a fixed load address
    // it forgets to subtract that, which puts the marks far past the code.
    const uint64_t last = starts_.empty() ? 0 : std::ranges::max(starts_);
    for (const uint64_t start : section_starts_) {
      if (start < last) starts_.push_back(start);
    }
    std::ranges::sort(starts_);
    for (const Public& symbol : publics_) {
      // Nothing says where the last one ends.
      const auto next = std::ranges::upper_bound(starts_, symbol.address);
      const uint64_t end = next == starts_.end() ? symbol.address + 1 : *next;
      builder_.AddSymbol({symbol.name, {symbol.address, end}, /*nearest=*/true});
    }
    if (!starts_.empty()) builder_.NoteSource(SymbolSource::kBreakpad);
    if (fault_count_ > kMaxWarnings) {
      warnings_.push_back(absl::StrCat(fault_count_ - kMaxWarnings, " more lines have faults"));
    }
    return std::move(warnings_);
  }

 private:
  struct Origin {
    IndexBuilder::NameId name;
    uint32_t file;
  };
  struct Public {
    uint64_t address;
    std::string name;
  };

  void Warn(absl::string_view cause) { Warn(line_number_, cause); }
  void Warn(uint64_t line, absl::string_view cause) {
    if (++fault_count_ <= kMaxWarnings)
      warnings_.push_back(absl::StrCat("line ", line, ": ", cause));
  }

  std::optional<AddressRange> ReadRange(Fields& fields) const {
    const uint64_t start = load_address_ + fields.Hex();
    const uint64_t size = fields.Hex();
    if (!fields.ok() || start < load_address_ || size > UINT32_MAX || start + size < start) {
      return std::nullopt;
    }
    return AddressRange{start, start + size};
  }

  // -1 means no file.
  std::optional<uint32_t> ReadFileNumber(Fields& fields) const {
    if (fields.Take("-1")) return 0;
    const auto entry = files_.find(fields.Decimal());
    return fields.ok() && entry != files_.end() ? entry->second : std::nullopt;
  }

  template <typename T>
  void Define(absl::flat_hash_map<uint64_t, std::optional<T>>& table, uint64_t number, T value) {
    const auto [entry, added] = table.try_emplace(number, value);
    if (added) return;
    entry->second.reset();
    Warn("its number is already in use");
  }

  void ReadFile(Fields fields) {
    const uint64_t number = fields.Decimal();
    if (!fields.ok()) return Warn("expected FILE number name");
    Define(files_, number, builder_.AddFile(fields.rest()));
  }

  // The older form has a file's number before the name, which never starts with a number.
  void ReadOrigin(Fields fields) {
    const uint64_t number = fields.Decimal();
    if (!fields.ok()) return Warn("expected INLINE_ORIGIN number name");
    Fields older = fields;
    const uint32_t file = ReadFileNumber(older).value_or(0);
    if (older.ok() && !older.rest().empty()) fields = older;
    Define(origins_, number, Origin{builder_.AddName(fields.rest(), "", 0), file});
  }

  void ReadFunction(Fields fields) {
    EndFunction();
    const bool folded = fields.Take("m");
    NoteStart(fields);
    const std::optional<AddressRange> range = ReadRange(fields);
    fields.Hex();  // The size of the parameters.
    if (!range || !fields.ok()) return Abandon("expected FUNC [m] address size parameters name");
    const IndexBuilder::NameId name = builder_.AddName(fields.rest(), "", 0);
    const auto first = names_.try_emplace(std::pair(range->start, range->end), name).first;
    if (folded || first->second != name) builder_.MarkFolded(range->start);
    function_ = {name, *range, {}, {}, {}};
    function_line_ = line_number_;
    skipping_ = false;
  }

  void ReadPublic(Fields fields) {
    const bool folded = fields.Take("m");
    const bool is_section = absl::StrContains(fields.rest(), " ELF section in ");
    if (!is_section) NoteStart(fields);
    const uint64_t address = (load_address_ + fields.Hex()) & address_mask_;
    fields.Hex();
    if (!fields.ok() || address < load_address_) {
      return Warn("expected PUBLIC [m] address parameters name");
    }
    if (is_section) return section_starts_.push_back(address);
    if (folded) builder_.MarkFolded(address);
    publics_.push_back({address, std::string(fields.rest())});
  }

  // Even a record that is otherwise lost ends the PUBLIC before it.
  void NoteStart(Fields fields) {
    const uint64_t address = fields.Hex();
    if (fields.ok()) starts_.push_back((load_address_ + address) & address_mask_);
  }

  // Cuts a range that runs past the function's end. Returns false if it starts outside.
  static bool Clip(const Function& function, AddressRange& range) {
    range.end = std::min(range.end, function.range.end);
    return function.range.Contains(range.start);
  }

  void ReadSourceLine(Fields fields) {
    if (!function_) {
      NoteStart(fields);
      if (!skipping_) Abandon("a line record must follow a FUNC");
      return;
    }
    std::optional<AddressRange> range = ReadRange(fields);
    const uint64_t line = fields.Decimal();
    const std::optional<uint32_t> file = ReadFileNumber(fields);
    if (!range || !fields.ok() || !fields.rest().empty()) {
      return Warn("expected address size line file");
    }
    if (range->size() == 0) return;
    if (!Clip(*function_, *range)) {
      starts_.push_back(range->start);
      return Warn("its address is outside the FUNC before it");
    }
    if (!file) return Warn("no FILE has its file's number");
    function_->lines.push_back({*range, SourcePosition(*file, line, 0)});
  }

  void ReadInline(Fields fields) {
    if (!function_) {
      if (!skipping_) Abandon("an INLINE must follow a FUNC");
      return;
    }
    if (const absl::string_view fault = ParseInline(fields, *function_); !fault.empty()) {
      Warn(fault);
      KeepOnlyTheName();
    }
  }

  // Returns what is wrong, if anything.
  absl::string_view ParseInline(Fields fields, Function& function) {
    constexpr absl::string_view kSyntax = "expected INLINE depth line [file] origin address size";
    // Ranges are pairs, so the count of fields tells the two forms apart.
    bool has_file = true;
    for (Fields ahead = fields; !ahead.Word().empty();) has_file = !has_file;
    const uint64_t depth = fields.Decimal();
    const uint64_t line = fields.Decimal();
    const std::optional<uint32_t> file = has_file ? ReadFileNumber(fields) : std::nullopt;
    const auto entry = origins_.find(fields.Decimal());
    if (!fields.ok() || fields.rest().empty()) return kSyntax;
    // A record that has lost a field would pass for the other form.
    if (has_file != calls_have_files_.value_or(has_file)) return kSyntax;
    if (has_file && !file) return "no FILE has its file's number";
    const std::optional<Origin> origin = entry == origins_.end() ? std::nullopt : entry->second;
    if (!origin) return "no INLINE_ORIGIN has its origin's number";
    if (depth >= kMaxInlineDepth - 1) return "it is inlined too deeply";
    while (!fields.rest().empty()) {
      std::optional<AddressRange> range = ReadRange(fields);
      if (!range) return kSyntax;
      // A function in several parts has a FUNC for each, and each may list all its calls.
      if (!Clip(function, *range)) {
        if (range->Contains(function.range.start)) return "its range starts before its FUNC";
        continue;
      }
      function.inlined.push_back(
          {*range, static_cast<uint32_t>(depth), static_cast<uint32_t>(function.calls.size())});
    }
    function.calls.push_back({origin->name, line, file, origin->file});
    calls_have_files_ = has_file;
    return "";
  }

  // Without one of its calls, a function would show the callee's lines as its own.
  void KeepOnlyTheName() {
    if (function_) function_ = {function_->name, function_->range, {}, {}, {}};
    EndFunction();
    skipping_ = true;
  }

  void Abandon(absl::string_view cause) {
    EndFunction();
    Warn(cause);
    skipping_ = true;
  }

  void EndFunction() {
    if (function_ && !AddFunction(*function_, builder_)) {
      Warn(function_line_, "this function's records overlap, or a call lacks its caller");
    }
    function_.reset();
  }

  IndexBuilder& builder_;
  const uint64_t load_address_;
  const uint64_t address_mask_;
  // Nothing for a number that was defined twice.
  absl::flat_hash_map<uint64_t, std::optional<uint32_t>> files_;
  absl::flat_hash_map<uint64_t, std::optional<Origin>> origins_;
  absl::flat_hash_map<std::pair<uint64_t, uint64_t>, IndexBuilder::NameId> names_;
  std::vector<Public> publics_;
  std::vector<uint64_t> starts_;
  std::vector<uint64_t> section_starts_;
  std::optional<bool> calls_have_files_;

  std::optional<Function> function_;
  uint64_t function_line_ = 0;
  // A fault was reported, so records up to the next FUNC are dropped in silence.
  bool skipping_ = false;

  uint64_t line_number_ = 0;
  uint64_t fault_count_ = 0;
  std::vector<std::string> warnings_;
};

}  // namespace

std::vector<uint64_t> FunctionStarts(Bytes file, const Header& header, uint64_t load_address) {
  const uint64_t mask = CodeAddressMask(header.architecture.value_or(Architecture::kOther));
  std::vector<uint64_t> starts;
  ForEachLine(file, [&](const Line& line) {
    Fields fields(line.text);
    if (!fields.Take("FUNC")) return true;
    fields.Take("m");
    const uint64_t start = load_address + fields.Hex();
    if (fields.ok() && line.whole && start > load_address) starts.push_back(start & mask);
    return true;
  });
  return starts;
}

std::vector<std::string> AddRecords(Bytes file, const Header& header, uint64_t load_address,
                                    IndexBuilder& builder) {
  Reader reader(header, load_address, builder);
  ForEachLine(file,
              [&](const Line& line) { return line.number <= header.line || reader.Read(line); });
  return reader.Finish();
}

}  // namespace telesym::breakpad
