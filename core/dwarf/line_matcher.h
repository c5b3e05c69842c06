// Decides which of a unit's line sequences describes which function.
#pragma once

#include <span>
#include <vector>

#include "core/base/address.h"
#include "core/dwarf/line_table.h"
#include "core/dwarf/names.h"

namespace telesym::dwarf {

// Usually one sequence covers a function. Where the linker folded functions, each one's sequence
// covers the same code, and only the source position tells which goes with which name.
class LineMatcher {
 public:
  struct Match {
    // By address, from the row that covers the range's start, if any. A row with the file kNone
    // opens a stretch with no lines. Valid until the next call.
    std::span<const LineRow> rows;
    // Several sequences cover the range.
    bool folded = false;
  };

  explicit LineMatcher(const LineTable& table);

  // The rows for one part of the function at `entry`.
  Match Claim(AddressRange range, DieRef entry);

  struct Unclaimed {
    AddressRange range;
    std::span<const LineRow> rows;  // From the row that covers the range's start.
  };
  // What no function claimed.
  std::vector<Unclaimed> Rest();

 private:
  std::span<const LineRow> RowsIn(size_t sequence, AddressRange range) const;
  void KeepThoseOf(const Declaration& function);
  void AppendAgreedRows(AddressRange range);

  const LineTable& table_;
  std::vector<uint64_t> furthest_end_;  // Of each sequence and all before it.
  std::vector<std::pair<size_t, AddressRange>> claims_;
  std::vector<size_t> candidates_;
  std::vector<LineRow> rows_;
};

}  // namespace telesym::dwarf
