// .debug_cu_index, which says what part of each section of a .dwp package belongs to each unit.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "absl/status/statusor.h"
#include "core/dwarf/sections.h"

namespace telesym::dwarf {

class PackageIndex {
 public:
  // Reads version 2, which GNU defined for DWARF 4, and version 5.
  static absl::StatusOr<PackageIndex> Parse(Bytes index, std::endian order);

  std::vector<uint64_t> SortedIds() const;
  bool Contains(uint64_t id) const { return units_.contains(id); }
  // The sections of a unit that it contains, as the unit's .dwo file had them.
  absl::StatusOr<Sections> SectionsOf(uint64_t id, const Sections& package) const;

 private:
  struct Extent {
    uint32_t offset = 0;
    uint32_t size = 0;
  };

  // Info, abbreviations, string offsets and range lists.
  std::map<uint64_t, std::array<Extent, 4>> units_;
};

}  // namespace telesym::dwarf
