#include "core/dwarf/dwarf.h"

#include <dwarf.h>

#include "absl/strings/str_format.h"
#include "core/dwarf/names.h"
#include "core/dwarf/unit.h"
#include "core/dwarf/unit_converter.h"

namespace telesym::dwarf {

std::vector<std::string> AddDwarf(const Sections& sections, const AddressSet& code,
                                  Architecture architecture, IndexBuilder& builder) {
  DebugInfo file(sections);
  NameFinder names;
  size_t damaged = 0;
  size_t split = 0;
  std::string first_damage;
  for (const UnitHeader& header : file.headers()) {
    if (header.type == DW_UT_type || header.type == DW_UT_partial) continue;
    const absl::StatusOr<std::unique_ptr<Unit>> unit = Unit::Open(file, header);
    if (unit.ok() && (*unit)->root()[kDwoName]) {
      // Its lines alone would put an inlined function's line under its caller's name.
      ++split;
      continue;
    }
    const absl::Status status =
        unit.ok() ? ConvertUnit(**unit, code, CodeAddressMask(architecture), names, builder)
                  : unit.status();
    if (status.ok()) {
      builder.NoteSource(SymbolSource::kDwarf);
    } else if (damaged++ == 0) {
      first_damage = absl::StrFormat("in the unit at %#x, %s", header.offset, status.message());
    }
  }

  std::vector<std::string> warnings;
  if (damaged > 0) {
    warnings.push_back(absl::StrFormat("DWARF is damaged in %d of %d units, first %s", damaged,
                                       file.headers().size(), first_damage));
  }
  if (!file.status().ok()) {
    warnings.push_back(absl::StrFormat("DWARF is damaged: %s", file.status().message()));
  }
  if (names.found_damage()) {
    warnings.emplace_back("DWARF is damaged: the names of some functions cannot be read");
  }
  if (names.needs_supplement()) {
    warnings.emplace_back(
        "DWARF refers to a supplementary file made by dwz, so some inlined functions have no name; "
        "upload the file as it was before dwz");
  }
  if (split > 0) {
    warnings.push_back(absl::StrFormat(
        "%d DWARF units are split into .dwo files, so their code has no lines", split));
  }
  return warnings;
}

}  // namespace telesym::dwarf
