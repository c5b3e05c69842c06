#include "core/gsym/writer.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/gsym/encoder.h"
#include "core/gsym/format.h"

namespace telesym::gsym {
namespace {

using index_format::kNoScope;

constexpr uint64_t kMaxSize = std::numeric_limits<uint32_t>::max();
// To LLVM, string 0 or file 0 is an error, or a call to leave out, which would put the callee's
// line under its caller's name. So what is unknown gets a second empty string, and a file of that.
constexpr uint32_t kBlankString = 1;
constexpr uint32_t kBlankFile = 1;

void Align(std::string& out) { out.append(-out.size() % 4, '\0'); }

// Readers put nothing after a directory that is empty or ends in a slash, and a backslash after one
// that has only those.
bool IsJoinedWithSlash(absl::string_view directory) {
  return !directory.empty() && directory.back() != '/' &&
         (absl::StrContains(directory, '/') || !absl::StrContains(directory, '\\'));
}

// Takes an index's rows by address. Each unbroken stretch of one function becomes a record, so
// that records never overlap, which Gsym's readers cannot follow.
class Writer {
 public:
  explicit Writer(const Index& index)
      : index_(index),
        budget_(4 * index.size() + (16 << 20)),
        name_of_function_(index.function_count()),
        number_of_file_(index.file_count()) {}

  // Returns false once the budget is spent.
  bool AddRow(AddressRange range, Location location) {
    if (!index_.HasFrames(location) || range.size() > kMaxSize) return true;
    if (range.start != end_ || range.end - start_ > kMaxSize) EndFunction(range.start);
    if (Enter(location.scope, range.start)) {
      end_ = range.end;
      AddLine(range.start - start_, location.position);
    }
    return budget_ >= 0;
  }

  absl::StatusOr<std::string> Finish(absl::string_view uuid) {
    EndFunction(0);
    if (budget_ < 0) return TooLarge();
    if (starts_.empty()) {
      return absl::FailedPreconditionError(
          "the build names no functions; upload a file of it with symbols or debug information");
    }
    const size_t offset_size =
        std::bit_ceil<size_t>((std::bit_width(starts_.back() - starts_[0]) + 7) / 8);
    std::string addresses;
    for (const uint64_t start : starts_) AppendFixed(start - starts_[0], offset_size, addresses);
    Align(addresses);
    Align(strings_);
    const uint64_t strings_at =
        kHeaderSize + addresses.size() + 4 * starts_.size() + 4 + 8 * files_.size();
    const uint64_t records_at = strings_at + strings_.size();
    if (records_at + records_.size() > kMaxSize) return TooLarge();

    std::string out;
    out.reserve(records_at + records_.size());
    AppendFixed(kMagic, 4, out);
    AppendFixed(kVersion, 2, out);
    AppendFixed(offset_size, 1, out);
    AppendFixed(uuid.size(), 1, out);
    AppendFixed(starts_[0], 8, out);
    AppendFixed(starts_.size(), 4, out);
    AppendFixed(strings_at, 4, out);
    AppendFixed(strings_.size(), 4, out);
    out.append(uuid.data(), uuid.size());
    out.resize(kHeaderSize);
    out += addresses;
    for (const uint64_t offset : record_offsets_) AppendFixed(records_at + offset, 4, out);
    AppendFixed(files_.size(), 4, out);
    for (const auto& [directory, base] : files_) {
      AppendFixed(directory, 4, out);
      AppendFixed(base, 4, out);
    }
    out += strings_;
    out += records_;
    return out;
  }

 private:
  struct OpenCall {
    uint32_t scope;
    uint32_t call;
  };

  static absl::Status TooLarge() {
    return absl::FailedPreconditionError("the build's symbols are too large for a Gsym file");
  }

  // Makes open_ the chain of `scope`, from `address` on. Returns false if the chain is forged.
  bool Enter(uint32_t scope, uint64_t address) {
    // A caller's number is below its callee's, so open_ is sorted.
    entered_.clear();
    size_t kept = open_.size();
    for (; scope != kNoScope; scope = index_.ScopeAt(scope).caller) {
      while (kept > 0 && open_[kept - 1].scope > scope) --kept;
      if (kept > 0 && open_[kept - 1].scope == scope) break;
      budget_ -= sizeof(FunctionRecord::Range);
      if (!entered_.empty() && scope >= entered_.back()) return false;
      entered_.push_back(scope);
      if (entered_.size() > kMaxInlineDepth) return false;
    }
    if (scope == kNoScope) {
      EndFunction(address);
      start_ = address;
    } else if (kept + entered_.size() > kMaxInlineDepth) {
      return false;
    } else {
      Leave(kept);
    }
    for (auto next = entered_.rbegin(); next != entered_.rend(); ++next) {
      const uint32_t call = CallOf(*next);
      function_.calls[call].ranges.push_back({static_cast<uint32_t>(address - start_), 0});
      open_.push_back({*next, call});
    }
    return true;
  }

  void Leave(size_t depth) {
    for (; open_.size() > depth; open_.pop_back()) {
      function_.calls[open_.back().call].ranges.back().end = end_ - start_;
    }
  }

  // The call for a scope whose caller is the innermost open one.
  uint32_t CallOf(uint32_t number) {
    const auto [entry, added] = call_of_scope_.try_emplace(number, function_.calls.size());
    if (!added) return entry->second;
    const index_format::Scope scope = index_.ScopeAt(number);
    FunctionRecord::Call& call = function_.calls.emplace_back();
    call.name = NameOf(scope.function);
    if (!open_.empty()) {
      call.file = FileOf(scope.call.file());
      call.line = scope.call.line();
      function_.calls[open_.back().call].callees.push_back(entry->second);
    }
    return entry->second;
  }

  void AddLine(uint32_t offset, SourcePosition position) {
    const FunctionRecord::Line row = {offset, FileOf(position.file()), position.line()};
    std::vector<FunctionRecord::Line>& lines = function_.lines;
    if (lines.empty() || lines.back().file != row.file || lines.back().line != row.line) {
      lines.push_back(row);
    }
  }

  // `next` is where the next record will start.
  void EndFunction(uint64_t next) {
    if (open_.empty()) return;
    const uint32_t marks = index_.FunctionAt(index_.ScopeAt(open_[0].scope).function).marks;
    Leave(0);
    function_.size = end_ - start_;
    // Readers skip the calls of a function that has no line table.
    if (function_.calls.size() == 1 && function_.lines.size() == 1 &&
        function_.lines[0].file == kBlankFile && function_.lines[0].line == 0) {
      function_.lines.clear();
      // Size 0 says that the end is a guess, and stands for "up to the next record".
      if ((marks & index_format::kNearest) != 0 && next == end_) function_.size = 0;
    }
    Align(records_);
    starts_.push_back(start_);
    record_offsets_.push_back(records_.size());
    AppendRecord(function_, records_);
    function_.lines.clear();
    function_.calls.clear();
    call_of_scope_.clear();
  }

  uint32_t AddString(absl::string_view text) {
    if (text.empty() || budget_ < 0) return kBlankString;
    const auto [entry, added] = string_offsets_.try_emplace(text, strings_.size());
    if (added) {
      strings_.append(text.data(), text.size());
      strings_.push_back('\0');
    }
    return entry->second;
  }

  uint32_t NameOf(uint32_t function) {
    if (function >= name_of_function_.size() || budget_ < 0) return kBlankString;
    if (name_of_function_[function] == 0) {
      // As in llvm-gsymutil's files, a plain name is qualified by its scopes.
      absl::string_view name = index_.LinkageName(function);
      const absl::string_view display = index_.DisplayName(function);
      absl::string_view scopes = display;
      if (absl::ConsumeSuffix(&scopes, name) && absl::EndsWith(scopes, "::")) name = display;
      budget_ -= static_cast<int64_t>(name.size());
      name_of_function_[function] = AddString(name);
    }
    return name_of_function_[function];
  }

  uint32_t FileOf(uint32_t file) {
    const absl::string_view path = index_.FilePath(file);
    if (path.empty() || budget_ < 0) return kBlankFile;
    if (number_of_file_[file] == 0) {
      budget_ -= static_cast<int64_t>(path.size());
      number_of_file_[file] = files_.size();
      const size_t slash = path.rfind('/');
      if (slash == absl::string_view::npos || !IsJoinedWithSlash(path.substr(0, slash))) {
        files_.emplace_back(0, AddString(path));
      } else {
        const uint32_t directory = AddString(path.substr(0, slash));
        files_.emplace_back(directory, AddString(path.substr(slash + 1)));
      }
    }
    return number_of_file_[file];
  }

  const Index& index_;
  // In bytes. Long chains and overlapping strings let a small forged index describe a huge file.
  int64_t budget_;

  // The function being collected.
  uint64_t start_ = 0;
  uint64_t end_ = 0;
  FunctionRecord function_;
  absl::flat_hash_map<uint32_t, uint32_t> call_of_scope_;
  std::vector<OpenCall> open_;  // Outermost first.
  std::vector<uint32_t> entered_;

  std::vector<uint64_t> starts_;
  std::vector<uint64_t> record_offsets_;
  std::string records_;
  std::string strings_ = std::string(2, '\0');
  absl::flat_hash_map<absl::string_view, uint32_t> string_offsets_;
  std::vector<uint32_t> name_of_function_;  // 0 until it is added.
  std::vector<uint32_t> number_of_file_;    // Likewise.
  std::vector<std::pair<uint32_t, uint32_t>> files_ = {{0, 0}, {0, kBlankString}};
};

}  // namespace

absl::StatusOr<std::string> Write(const Index& index, absl::string_view uuid) {
  Writer writer(index);
  index.ForEachRow(
      [&](AddressRange range, Location location) { return writer.AddRow(range, location); });
  return writer.Finish(uuid.size() <= kMaxUuidSize ? uuid : "");
}

}  // namespace telesym::gsym
