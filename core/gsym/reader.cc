#include "core/gsym/reader.h"

#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/gsym/decoder.h"

namespace telesym::gsym {
namespace {

// Gsym has no sections. A gap larger than these is taken to lie between two.
constexpr uint64_t kMaxSizelessSymbol = 1 << 20;
constexpr uint64_t kMaxGapInCode = 1 << 20;

class Converter {
 public:
  Converter(const GsymFile& file, IndexBuilder& builder)
      : file_(file),
        builder_(builder),
        record_budget_(static_cast<int64_t>(2 * file.size())),
        string_budget_(static_cast<int64_t>(16 * file.size()) + (16 << 20)),
        files_(file.file_count()) {}

  std::vector<std::string> AddAll() {
    uint32_t damaged = 0;
    uint32_t done = 0;
    for (; done < file_.function_count() && record_budget_ >= 0 && string_budget_ >= 0; ++done) {
      if (!Add(done)) ++damaged;
    }
    std::vector<std::string> warnings;
    if (damaged != 0) {
      warnings.push_back(absl::StrFormat("%d of the %d Gsym functions are damaged or cut short",
                                         damaged, file_.function_count()));
    }
    if (done != file_.function_count()) {
      warnings.push_back(
          absl::StrFormat("the Gsym functions overlap in the file; only %d of the %d were read",
                          done, file_.function_count()));
    }
    return warnings;
  }

  void EstimateCode() {
    const AddressSet code(std::move(code_), kMaxGapInCode);
    for (const AddressRange& range : code.ranges()) builder_.AddCode(range);
  }

  void EstimateArchitecture() {
    constexpr uint64_t kMinSample = 12;
    // An index's architecture only says how to step back from a return address. One byte is too
    // little for Thumb code, whose addresses have bit 0 set. ARM's rule is right wherever
    // instructions start at even addresses, and on x86 about half of them do not.
    if (boundaries_ >= kMinSample && odd_boundaries_ * 20 < boundaries_) {
      builder_.SetArchitecture(Architecture::kArm);
    }
  }

 private:
  bool Add(uint32_t function) {
    const std::optional<Record> record = file_.RecordOf(function);
    if (!record) return false;
    record_budget_ -= static_cast<int64_t>(record->line_table.size() + record->inline_info.size() +
                                           record->merged_functions.size());
    const std::optional<absl::string_view> name = String(record->name);
    if (!name) return false;
    const uint64_t start = file_.AddressOf(function);
    const bool nearest = record->size == 0;
    const AddressRange range = {start, start + (nearest ? Reach(function, *name) : record->size)};
    if (range.end < start) return false;
    code_.push_back(range);
    NoteBoundary(nearest ? range.start : range.end);
    AddMergedFunctions(*record, range);

    std::optional<Body> body;
    const bool has_body = !nearest && !(record->line_table.empty() && record->inline_info.empty());
    if (has_body) body = DecodeBody(file_, *record, range);
    if (body) {
      AddBody(record->name, range, *body);
    } else {
      builder_.AddSymbol({*name, range, nearest});
    }
    return body.has_value() == has_body;
  }

  // How far a symbol without a size may go.
  uint64_t Reach(uint32_t function, absl::string_view name) const {
    // The PLT follows _init, and has no symbols to end it.
    if (name == "_init" || function + 1 == file_.function_count()) return 1;
    const uint64_t gap = file_.AddressOf(function + 1) - file_.AddressOf(function);
    return gap == 0 || gap > kMaxSizelessSymbol ? 1 : gap;
  }

  void AddMergedFunctions(const Record& record, AddressRange range) {
    ByteReader list(record.merged_functions, file_.order());
    for (uint32_t count = list.U32(); count > 0 && list.ok(); --count) {
      ByteReader reader(list.Take(list.U32()), file_.order());
      const std::optional<Record> other = ReadRecord(reader);
      if (!other || other->name == record.name) continue;
      builder_.AddSymbol({String(other->name).value_or(""), range, record.size == 0});
      if (!other->line_table.empty()) builder_.MarkFolded(range.start);
    }
  }

  void AddBody(uint32_t name, AddressRange range, const Body& body) {
    // DWARF that was added earlier may spell the same function's name differently.
    const std::optional<uint32_t> root =
        builder_.BeginFunction(Name(name), range, /*may_be_alias=*/true);
    if (!root) return;
    // llvm-gsymutil gives all the functions at one address the lines of one of them.
    builder_.DropRowsIfFolded();
    scopes_.assign(1, *root);
    for (const Body::Call& call : std::span(body.calls).subspan(1)) {
      scopes_.push_back(builder_.AddInlinedScope(Name(call.name), scopes_[call.caller],
                                                 {File(call.file), call.line, 0}));
    }
    SourcePosition position;
    auto line = body.lines.begin();
    for (const Body::Stretch& stretch : body.stretches) {
      const uint32_t scope = scopes_[stretch.call];
      builder_.AddRow(stretch.range.start, scope, position);
      for (; line != body.lines.end() && line->address < stretch.range.end; ++line) {
        position = {File(line->file), line->line, 0};
        builder_.AddRow(line->address, scope, position);
        NoteBoundary(line->address);
      }
    }
  }

  void NoteBoundary(uint64_t address) {
    ++boundaries_;
    odd_boundaries_ += address & 1;
  }

  std::optional<absl::string_view> String(uint32_t offset) {
    if (string_budget_ < 0) return std::nullopt;
    const std::optional<absl::string_view> text = StringAt(file_.strings(), offset);
    const size_t rest = file_.strings().size() - std::min<size_t>(offset, file_.strings().size());
    string_budget_ -= static_cast<int64_t>(text ? text->size() : rest);
    return text;
  }

  IndexBuilder::NameId Name(uint32_t offset) {
    const auto [entry, added] = names_.try_emplace(offset);
    if (added) entry->second = builder_.AddName(String(offset).value_or(""), "", 0);
    return entry->second;
  }

  uint32_t File(uint32_t number) {
    if (!files_[number]) {
      const GsymFile::FileName name = file_.FileAt(number);
      const std::optional<absl::string_view> directory = String(name.directory);
      const std::optional<absl::string_view> base = String(name.base);
      files_[number] = directory && base ? builder_.AddFile(Join(*directory, *base)) : 0;
    }
    return *files_[number];
  }

  static std::string Join(absl::string_view directory, absl::string_view base) {
    if (directory.empty() || directory.back() == '/') return absl::StrCat(directory, base);
    const bool windows = absl::StrContains(directory, '\\') && !absl::StrContains(directory, '/');
    return absl::StrCat(directory, windows ? "\\" : "/", base);
  }

  const GsymFile& file_;
  IndexBuilder& builder_;
  // In bytes. Records and strings are found by offset, so a small file could repeat them endlessly.
  int64_t record_budget_;
  int64_t string_budget_;
  std::vector<std::optional<uint32_t>> files_;
  absl::flat_hash_map<uint32_t, IndexBuilder::NameId> names_;
  std::vector<uint32_t> scopes_;  // For each call of the current function.
  std::vector<AddressRange> code_;
  uint64_t boundaries_ = 0;
  uint64_t odd_boundaries_ = 0;
};

}  // namespace

std::vector<uint64_t> FunctionStarts(const GsymFile& file) {
  std::vector<uint64_t> starts;
  for (uint32_t i = 0; i < file.function_count(); ++i) {
    const std::optional<Record> record = file.RecordOf(i);
    if (record && !record->line_table.empty()) starts.push_back(file.AddressOf(i));
  }
  return starts;
}

std::vector<std::string> AddFunctions(const GsymFile& file, bool has_binary,
                                      IndexBuilder& builder) {
  // Of a build's several files the largest comes first, and is the best sample.
  const bool first = builder.richest_source() < SymbolSource::kGsym;
  builder.NoteSource(SymbolSource::kGsym);
  Converter converter(file, builder);
  std::vector<std::string> warnings = converter.AddAll();
  if (!has_binary) converter.EstimateCode();
  if (!has_binary && first) converter.EstimateArchitecture();
  return warnings;
}

}  // namespace telesym::gsym
