// Finds a function's names, which DWARF spreads over a chain of entries and often several units.
#pragma once

#include <string>

#include "absl/container/node_hash_map.h"
#include "core/dwarf/unit.h"
#include "core/dwarf/unit_scan.h"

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
};

Declaration ReadDeclaration(DieRef entry);

// Spells names with their enclosing scopes, for functions that have no linkage name to demangle.
class Qualifier {
 public:
  // Lends the outline of the unit being read, which saves scanning it again.
  void SetCurrent(const Unit* unit, const Outline* outline) {
    current_unit_ = unit;
    current_outline_ = outline;
  }

  // Such as "demo::Parser::next". Empty if the function has no name.
  std::string QualifiedName(const Declaration& function);

 private:
  const Outline& OutlineOf(Unit& unit);

  const Unit* current_unit_ = nullptr;
  const Outline* current_outline_ = nullptr;
  absl::node_hash_map<const Unit*, Outline> other_outlines_;
};

}  // namespace telesym::dwarf
