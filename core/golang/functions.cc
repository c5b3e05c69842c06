#include "core/golang/functions.h"

#include "absl/strings/str_format.h"

namespace telesym::golang {
namespace {

// Where the inlined calls are is read from the module data, whose layout changes between releases
// without notice. In the wrong place a record may pass for sound, but most will not.
bool InlinedCallsAreInPlace(const Table& table) {
  constexpr int kSample = 200;
  int tried = 0;
  int sound = 0;
  uint64_t end = 0;
  for (uint64_t i = 0; i < table.function_count() && tried < kSample; ++i) {
    const std::optional<Function> function = table.ReadFunction(i, end);
    if (!function || function->calls.size() == 0) continue;
    ++tried;
    const std::optional<InlinedCall> call = table.ReadCall(*function, 0);
    sound += call && (call->name != 0 || call->site != 0) ? 1 : 0;
  }
  return 10 * sound >= 9 * tried;
}

class Converter {
 public:
  Converter(const Table& table, IndexBuilder& builder)
      : table_(table), builder_(builder), calls_in_place_(InlinedCallsAreInPlace(table)) {}

  std::vector<std::string> Run() {
    uint64_t damaged = 0;
    uint64_t end = 0;
    for (uint64_t i = 0; i < table_.function_count(); ++i) {
      const std::optional<Function> function = table_.ReadFunction(i, end);
      damaged += function && Add(*function) ? 0 : 1;
    }
    std::vector<std::string> warnings;
    if (damaged != 0) {
      warnings.push_back(absl::StrFormat("%d of the %d functions in Go's table are damaged",
                                         damaged, table_.function_count()));
    }
    if (without_calls_ != 0) {
      warnings.push_back(absl::StrFormat(
          "the inlined calls of %d Go functions cannot be read, so that code has no lines",
          without_calls_));
    }
    return warnings;
  }

 private:
  struct Scope {
    uint32_t number;
    int depth;
  };

  bool Add(const Function& function) {
    const uint64_t start = function.range.start;
    const uint32_t size = function.lines.size();
    const std::optional<IndexBuilder::NameId> name =
        NameOf(function.name, function.declaration_line);
    if (!name) return false;
    builder_.NoteSource(SymbolSource::kGoTables);
    // Code that Go's own tools did not compile has no lines, and so no size.
    if (size == 0) {
      builder_.AddSymbol({NameText(function.name).value_or(""), function.range, /*nearest=*/true});
      return true;
    }
    const std::optional<uint32_t> own =
        builder_.BeginFunction(*name, {start, start + size}, /*may_be_alias=*/true);
    if (!own) return true;
    scopes_ = {{-1, Scope{*own, 1}}};
    lost_a_file_ = false;
    bool lost_a_call = false;
    for (uint32_t offset = 0; offset < size;) {
      const PcValues::Step call = function.calls.At(offset);
      const std::optional<Scope> scope = ScopeOf(function, call.value);
      // The line is the inlined function's, and would be wrong under any other name.
      builder_.AddRow(start + offset, scope ? scope->number : *own,
                      scope ? PositionAt(function, offset) : SourcePosition());
      lost_a_call |= !scope;
      offset = std::min({call.end, function.files.At(offset).end, function.lines.At(offset).end});
    }
    without_calls_ += lost_a_call ? 1 : 0;
    return !lost_a_file_;
  }

  std::optional<Scope> ScopeOf(const Function& function, int32_t index) {
    std::vector<std::pair<int32_t, InlinedCall>> chain;
    while (!scopes_.contains(index)) {
      const std::optional<InlinedCall> call =
          calls_in_place_ && index >= 0 ? table_.ReadCall(function, index) : std::nullopt;
      if (!call || chain.size() == kMaxInlineDepth) {
        scopes_[index] = std::nullopt;
        break;
      }
      chain.emplace_back(index, *call);
      index = function.calls.At(call->site).value;
    }
    std::optional<Scope> scope = scopes_[index];
    for (; !chain.empty(); chain.pop_back()) {
      const auto& [callee, call] = chain.back();
      const std::optional<IndexBuilder::NameId> name = NameOf(call.name, call.declaration_line);
      if (scope && name && scope->depth < kMaxInlineDepth) {
        scope = {builder_.AddInlinedScope(*name, scope->number, PositionAt(function, call.site)),
                 scope->depth + 1};
      } else {
        scope.reset();
      }
      scopes_[callee] = scope;
    }
    return scope;
  }

  SourcePosition PositionAt(const Function& function, uint32_t offset) {
    const int32_t file = function.files.At(offset).value;
    const int32_t line = function.lines.At(offset).value;
    if (file < 0 || line <= 0) return {};
    const uint32_t key = table_.FileKey(function, file).value_or(UINT32_MAX);
    const auto [entry, added] = files_.try_emplace(key, 0);
    if (added) entry->second = builder_.AddFile(table_.Path(key).value_or(""));
    if (entry->second != 0) return {entry->second, static_cast<uint64_t>(line), 0};
    lost_a_file_ = true;
    return {};
  }

  // Many records share each name, which may be long.
  std::optional<absl::string_view> NameText(uint32_t name) {
    const auto [entry, added] = texts_.try_emplace(name);
    if (added) entry->second = table_.Name(name);
    return entry->second;
  }

  std::optional<IndexBuilder::NameId> NameOf(uint32_t name, uint32_t declaration_line) {
    const auto [entry, added] = names_.try_emplace(std::pair(name, declaration_line));
    if (!added) return entry->second;
    if (const auto text = NameText(name)) {
      entry->second = builder_.AddName(*text, "", declaration_line);
    }
    return entry->second;
  }

  const Table& table_;
  IndexBuilder& builder_;
  const bool calls_in_place_;
  absl::flat_hash_map<uint32_t, std::optional<absl::string_view>> texts_;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, std::optional<IndexBuilder::NameId>> names_;
  absl::flat_hash_map<uint32_t, uint32_t> files_;
  uint64_t without_calls_ = 0;
  // Of the function in hand. Its scopes are by the index of their call, and nothing if damaged.
  absl::flat_hash_map<int32_t, std::optional<Scope>> scopes_;
  bool lost_a_file_ = false;
};

}  // namespace

std::vector<std::string> AddFunctions(const Table& table, IndexBuilder& builder) {
  return Converter(table, builder).Run();
}

}  // namespace telesym::golang
