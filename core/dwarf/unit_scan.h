// One pass over a unit's entries, which finds its functions and their inlined calls.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "core/base/address.h"
#include "core/dwarf/unit.h"

namespace telesym::dwarf {

inline constexpr uint32_t kNone = 0xffffffff;

// A function with code, or a call that was inlined into one. Callers come before their callees.
struct CodeScope {
  DieRef origin;      // Where the search for its name starts.
  uint32_t function;  // The outermost scope of its chain.
  uint32_t caller;    // kNone unless inlined.
  uint32_t depth;
  uint32_t call_file;
  uint32_t call_line;
  uint32_t call_column;
};

struct ScopeRange {
  AddressRange range;
  uint32_t scope;
};

// The namespaces, classes and functions of a unit that have children. An entry does not point at
// its parent, and this is how a name finds the scopes around it.
class Outline {
 public:
  uint32_t Open(uint64_t offset, uint32_t parent) {
    entries_.push_back({offset, ~uint64_t{0}, parent});
    return entries_.size() - 1;
  }
  void Close(uint32_t entry, uint64_t end) { entries_[entry].end = end; }

  // The offset of the innermost such entry around the one at `offset`.
  std::optional<uint64_t> ParentOf(uint64_t offset) const;

 private:
  struct Entry {
    uint64_t offset;
    uint64_t end;
    uint32_t parent;
  };
  std::vector<Entry> entries_;
};

struct UnitScan {
  std::vector<CodeScope> scopes;
  // Grouped by function, each group opening with the function's own ranges.
  std::vector<ScopeRange> ranges;
  Outline outline;
  // If not OK, the rest holds only the functions that were whole before the damage.
  absl::Status status;
};

// Finds the functions that lie in `code`. `address_mask` is CodeAddressMask's.
UnitScan ScanUnit(Unit& unit, const AddressSet& code, uint64_t address_mask);

// Whether the unit's language has no scopes that qualify a name.
bool HasFlatNames(const Unit& unit);

}  // namespace telesym::dwarf
