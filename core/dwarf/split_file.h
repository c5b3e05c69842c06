// Split DWARF: the units that .dwo files and .dwp packages hold, and the skeletons that name them.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/dwarf/package_index.h"
#include "core/dwarf/sections.h"

namespace telesym::dwarf {

class DebugInfo;
class Unit;
struct UnitHeader;

// False if .debug_abbrev alone shows that the file has no skeleton units.
bool MayHaveSkeletons(Bytes abbrev);
// The sorted IDs of the skeleton units that have code. Reads only `info` and `abbrev`.
std::vector<uint64_t> SkeletonIds(const Sections& sections);

// The sections' bytes must outlive the object.
class SplitFile {
 public:
  // A .dwo file. It has several .debug_info.dwo sections if GCC gave each type unit its own.
  static absl::StatusOr<std::unique_ptr<SplitFile>> OfDwo(Sections sections,
                                                          std::span<const Bytes> infos);
  static std::unique_ptr<SplitFile> OfPackage(const Sections& sections, PackageIndex index);
  ~SplitFile();

  std::vector<uint64_t> SortedIds() const;
  // A hash of a unit's contents, the same in its .dwo file and in a package; 0 if it is damaged. A
  // unit's ID does not identify it: compilers keep the ID when only lines or sizes change.
  uint64_t DigestOf(uint64_t id);
  // The full unit that `skeleton` stands for. It is valid until the next call.
  absl::StatusOr<std::unique_ptr<Unit>> OpenUnit(const Unit& skeleton);

 private:
  struct Place {
    DebugInfo* part;
    const UnitHeader* header;
  };

  SplitFile();
  absl::Status AddPart(const Sections& sections);
  absl::StatusOr<Place> Find(uint64_t id);

  // In a package, these hold only the unit that was opened last.
  std::vector<std::unique_ptr<DebugInfo>> parts_;
  absl::flat_hash_map<uint64_t, Place> units_;

  Sections package_;
  PackageIndex index_;
};

}  // namespace telesym::dwarf
