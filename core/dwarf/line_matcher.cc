#include "core/dwarf/line_matcher.h"

#include <algorithm>
#include <limits>

namespace telesym::dwarf {
namespace {

LineRow NoLinesFrom(uint64_t address) { return {address, kNone, 0, 0}; }

std::string DeclaringPath(const Declaration& function) {
  if (function.file_unit == nullptr) return "";
  const absl::StatusOr<LineTable> table = LineTable::Open(*function.file_unit);
  return table.ok() ? table->Path(function.file) : "";
}

// Units may spell one file's folder differently.
absl::string_view BaseName(absl::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

LineMatcher::LineMatcher(const LineTable& table) : table_(table) {
  for (const LineSequence& sequence : table.sequences()) {
    furthest_end_.push_back(
        std::max(sequence.range.end, furthest_end_.empty() ? 0 : furthest_end_.back()));
  }
}

std::span<const LineRow> LineMatcher::RowsIn(size_t sequence, AddressRange range) const {
  const std::span<const LineRow> rows = table_.RowsOf(table_.sequences()[sequence]);
  auto first = std::ranges::upper_bound(rows, range.start, {}, &LineRow::address);
  if (first != rows.begin()) --first;
  return {first, std::ranges::lower_bound(first, rows.end(), range.end, {}, &LineRow::address)};
}

LineMatcher::Match LineMatcher::Claim(AddressRange range, DieRef entry) {
  const std::vector<LineSequence>& sequences = table_.sequences();
  candidates_.clear();
  bool folded = false;
  for (size_t i = std::ranges::upper_bound(furthest_end_, range.start) - furthest_end_.begin();
       i < sequences.size() && sequences[i].range.start < range.end; ++i) {
    if (sequences[i].range.end <= range.start) continue;
    folded |= !candidates_.empty() && furthest_end_[i - 1] > sequences[i].range.start;
    candidates_.push_back(i);
    claims_.emplace_back(i, range);
  }
  if (candidates_.size() == 1 && sequences[candidates_[0]].range.end >= range.end) [[likely]] {
    return {RowsIn(candidates_[0], range), false};
  }
  rows_.clear();
  if (folded) {
    KeepThoseOf(ReadDeclaration(entry));
    AppendAgreedRows(range);
    return {rows_, true};
  }
  for (const size_t i : candidates_) {
    const std::span<const LineRow> rows = RowsIn(i, range);
    rows_.insert(rows_.end(), rows.begin(), rows.end());
    rows_.push_back(NoLinesFrom(sequences[i].range.end));
  }
  return {rows_, false};
}

// A function's sequence opens in its file, at or shortly after the line that declares it.
void LineMatcher::KeepThoseOf(const Declaration& function) {
  const std::string path = DeclaringPath(function);
  std::vector<size_t> nearest;
  uint64_t least = std::numeric_limits<uint64_t>::max();
  for (const size_t i : candidates_) {
    const LineRow& first = table_.RowsOf(table_.sequences()[i]).front();
    if (function.line == 0 || first.line < function.line || first.line - function.line > least ||
        BaseName(table_.Path(first.file)) != BaseName(path)) {
      continue;
    }
    if (first.line - function.line < least) nearest.clear();
    least = first.line - function.line;
    nearest.push_back(i);
  }
  if (!nearest.empty()) candidates_ = std::move(nearest);
}

// Candidates remain where, say, two instances of one template were folded. An address then gets a
// line only if they all give the same.
void LineMatcher::AppendAgreedRows(AddressRange range) {
  std::vector<uint64_t> addresses = {range.start};
  for (const size_t i : candidates_) {
    for (const LineRow& row : RowsIn(i, range))
      addresses.push_back(std::max(row.address, range.start));
    addresses.push_back(table_.sequences()[i].range.end);
  }
  std::ranges::sort(addresses);
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
  for (const uint64_t address : addresses) {
    const auto row_of = [&](size_t i) {
      if (!table_.sequences()[i].range.Contains(address)) return NoLinesFrom(address);
      LineRow row = RowsIn(i, {address, address + 1}).front();
      row.address = address;
      return row;
    };
    const LineRow row = row_of(candidates_[0]);
    const bool agreed =
        std::ranges::all_of(candidates_, [&](size_t i) { return row_of(i) == row; });
    rows_.push_back(agreed ? row : NoLinesFrom(address));
  }
}

std::vector<LineMatcher::Unclaimed> LineMatcher::Rest() {
  std::ranges::sort(claims_, {}, [](const auto& c) { return std::pair(c.first, c.second.start); });
  std::vector<Unclaimed> rest;
  auto claim = claims_.begin();
  for (size_t i = 0; i < table_.sequences().size(); ++i) {
    AddressRange left = table_.sequences()[i].range;
    const auto keep_up_to = [&](uint64_t end) {
      if (left.start < end) rest.push_back({{left.start, end}, RowsIn(i, {left.start, end})});
    };
    for (; claim != claims_.end() && claim->first == i; ++claim) {
      keep_up_to(claim->second.start);
      left.start = std::max(left.start, claim->second.end);
    }
    keep_up_to(left.end);
  }
  return rest;
}

}  // namespace telesym::dwarf
