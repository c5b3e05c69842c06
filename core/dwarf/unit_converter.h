// Joins one unit's functions, inlined calls and lines, and hands them to the index builder.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "core/base/address.h"
#include "core/dwarf/line_table.h"
#include "core/dwarf/names.h"
#include "core/dwarf/unit.h"
#include "core/dwarf/unit_scan.h"
#include "core/index/builder.h"

namespace telesym::dwarf {

struct FunctionCode {
  uint32_t scope;
  AddressSet parts;
  std::vector<ScopeRange> innermost;  // By address: the deepest scope at each.
};

// What can be read from a unit without the builder, and so on any thread.
struct ParsedUnit {
  Unit* unit;
  AddressSet own_code;
  UnitScan scan;  // Its ranges have become `functions`.
  std::vector<FunctionCode> functions;
  LineTable lines;
  absl::Status lines_status;
};

// Reads what the unit says about `code`.
absl::StatusOr<ParsedUnit> ParseUnit(Unit& unit, const AddressSet& code, uint64_t address_mask);

// On damage it adds what is sound and returns the cause.
absl::Status ConvertUnit(const ParsedUnit& parsed, NameFinder& names, IndexBuilder& builder);

}  // namespace telesym::dwarf
