// Joins one unit's functions, inlined calls and lines, and hands them to the index builder.
#pragma once

#include "absl/status/status.h"
#include "core/base/address.h"
#include "core/dwarf/names.h"
#include "core/dwarf/unit.h"
#include "core/index/builder.h"

namespace telesym::dwarf {

// Adds what the unit says about `code`. On damage it adds what is sound and returns the cause.
absl::Status ConvertUnit(Unit& unit, const AddressSet& code, uint64_t address_mask,
                         NameFinder& names, IndexBuilder& builder);

}  // namespace telesym::dwarf
