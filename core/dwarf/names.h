// Finds a function's names, which DWARF spreads over a chain of entries and often several units.
#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "core/dwarf/unit.h"
#include "core/dwarf/unit_scan.h"
#include "core/index/builder.h"

namespace telesym::dwarf {

// What an entry, its abstract origin and its specification say between them.
struct Declaration {
  Role role = Role::kOther;
  absl::string_view linkage_name;
  absl::string_view name;
  uint64_t line = 0;
  uint64_t file = 0;
  const Unit* file_unit = nullptr;  // Whose line table `file` counts in; null if there is no file.
  DieRef last;                      // The end of the chain, which sits among the enclosing scopes.
  Value unreadable;  // A name or a link of the chain that leads nowhere, if there is one.
};

// With kBestName, `name` is to be trusted only if there is no linkage name.
enum class Wanted : uint8_t { kBothNames, kBestName };

Declaration ReadDeclaration(DieRef entry, Wanted wanted = Wanted::kBothNames);

// It serves one builder, and must not outlive the sections that it has seen.
class NameFinder {
 public:
  // Lends the outline of the unit being read, which saves scanning it again.
  void SetCurrent(const Unit* unit, const Outline* outline) {
    current_unit_ = unit;
    current_outline_ = outline;
  }

  // Adds the function's linkage name or, if it has none, its name and a qualified one, such as
  // "demo::Parser::next". A name of which a part cannot be read is empty, since the rest could be
  // another function's.
  IndexBuilder::NameId Add(DieRef function, IndexBuilder& builder);

  // Why names were left empty.
  bool failed_in_supplement() const { return failed_in_supplement_; }
  bool found_damage() const { return found_damage_; }

 private:
  bool IsWhole(const Declaration& declaration);
  bool HasFlatName(const Declaration& function) const;
  std::string QualifiedName(const Declaration& function);
  const Outline& OutlineOf(Unit& unit);

  const Unit* current_unit_ = nullptr;
  const Outline* current_outline_ = nullptr;
  absl::node_hash_map<const Unit*, Outline> other_outlines_;
  // By where the name lies, and the line. Linkers keep one copy of each string, so this spares
  // hashing an inline function's name again in each unit.
  absl::flat_hash_map<std::pair<const char*, uint64_t>, IndexBuilder::NameId> by_place_;
  bool failed_in_supplement_ = false;
  bool found_damage_ = false;
};

}  // namespace telesym::dwarf
