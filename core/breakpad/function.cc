// Google's dump_syms lists a call after its caller, but Mozilla's joins the ranges of like calls
// under different callers. So a call's caller is whichever range, one level up, holds the address.

#include "core/breakpad/function.h"

#include <algorithm>

namespace telesym::breakpad {
namespace {

// The records of one level that cover an address.
struct Cover {
  int count = 0;
  uint32_t record = 0;  // The XOR of their indexes, which is the index if there is just one.
};

// Where a record starts or ends. Level 0 is the lines, and the others are the depths of calls.
struct Edge {
  uint64_t address;
  uint32_t level;
  uint32_t record;
  int change;
};

std::vector<Edge> EdgesOf(const Function& function) {
  std::vector<Edge> edges;
  const auto add = [&](AddressRange range, uint32_t level, uint32_t record) {
    edges.push_back({range.start, level, record, 1});
    edges.push_back({range.end, level, record, -1});
  };
  for (uint32_t i = 0; i < function.lines.size(); ++i) add(function.lines[i].range, 0, i);
  for (const auto& [range, depth, call] : function.inlined) add(range, depth + 1, call);
  std::ranges::sort(edges, {}, &Edge::address);
  return edges;
}

// A function's scopes and rows. Scope 0 is its own code.
class Layout {
 public:
  explicit Layout(const Function& function) : function_(function), scopes_(1), covers_(1) {
    const std::vector<Edge> edges = EdgesOf(function);
    for (auto edge = edges.begin(); edge != edges.end();) {
      const uint64_t address = edge->address;
      for (; edge != edges.end() && edge->address == address; ++edge) {
        if (edge->level >= covers_.size()) covers_.resize(edge->level + 1);
        covers_[edge->level].count += edge->change;
        covers_[edge->level].record ^= edge->record;
        if (edge->level == 0) continue;
        open_calls_ += edge->change;
        chain_.resize(std::min<size_t>(chain_.size(), edge->level));
      }
      if (address < function.range.end) AddRow(address);
    }
  }

  bool consistent() const { return consistent_; }

  void AddTo(IndexBuilder& builder, uint32_t own_scope) const {
    std::vector<uint32_t> numbers = {own_scope};
    for (const Scope& scope : std::span(scopes_).subspan(1)) {
      const Function::Call& call = function_.calls[scope.call];
      const SourcePosition site(call.file.value_or(FileOf(scope.caller)), call.line, 0);
      numbers.push_back(builder.AddInlinedScope(call.callee, numbers[scope.caller], site));
    }
    for (const Row& row : rows_) builder.AddRow(row.address, numbers[row.scope], row.position);
  }

 private:
  struct Scope {
    uint32_t caller = 0;
    uint32_t call = 0;
    // The file of its own lines; 0 if they are in several.
    std::optional<uint32_t> file;
  };
  struct Row {
    uint64_t address;
    uint32_t scope;
    SourcePosition position;
  };

  uint32_t FileOf(uint32_t index) const {
    const Scope& scope = scopes_[index];
    return scope.file.value_or(index == 0 ? 0 : function_.calls[scope.call].callee_file);
  }

  void ExtendChain() {
    // A range is seldom under more than one caller, but a file could put each under hundreds.
    const size_t max_scopes = 16 * function_.inlined.size();
    while (chain_.size() < covers_.size() && covers_[chain_.size()].count == 1 &&
           scopes_.size() < max_scopes) {
      const std::pair key(chain_.back(), covers_[chain_.size()].record);
      const auto [entry, added] = scope_by_call_.try_emplace(key, scopes_.size());
      if (added) scopes_.push_back({key.first, key.second, std::nullopt});
      chain_.push_back(entry->second);
    }
  }

  void AddRow(uint64_t address) {
    ExtendChain();
    const bool sound = std::ssize(chain_) == open_calls_ + 1 && covers_[0].count <= 1;
    consistent_ &= sound;
    Row row = {address, chain_.back(), {}};
    if (sound && covers_[0].count == 1) {
      row.position = function_.lines[covers_[0].record].position;
      std::optional<uint32_t>& file = scopes_[row.scope].file;
      file = file.value_or(row.position.file()) == row.position.file() ? row.position.file() : 0;
    }
    rows_.push_back(row);
  }

  const Function& function_;
  std::vector<Scope> scopes_;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> scope_by_call_;
  std::vector<Row> rows_;
  bool consistent_ = true;
  // At the address in hand.
  std::vector<Cover> covers_;
  std::vector<uint32_t> chain_ = {0};
  int64_t open_calls_ = 0;
};

}  // namespace

bool AddFunction(const Function& function, IndexBuilder& builder) {
  // A richer file spells the same function's name in another way.
  const std::optional<uint32_t> scope =
      builder.BeginFunction(function.name, function.range, /*may_be_alias=*/true);
  if (!scope) return true;
  const Layout layout(function);
  layout.AddTo(builder, *scope);
  return layout.consistent();
}

}  // namespace telesym::breakpad
