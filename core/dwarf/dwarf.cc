#include "core/dwarf/dwarf.h"

#include <dwarf.h>

#include "absl/strings/str_format.h"
#include "core/base/status_macros.h"
#include "core/dwarf/names.h"
#include "core/dwarf/unit.h"
#include "core/dwarf/unit_converter.h"

namespace telesym::dwarf {
namespace {

class FileConverter {
 public:
  FileConverter(const Supplements& supplements, const AddressSet& code, Architecture architecture,
                IndexBuilder& builder)
      : supplements_(supplements),
        code_(code),
        address_mask_(CodeAddressMask(architecture)),
        builder_(builder) {}

  absl::Status AddUnit(DebugInfo& file, const UnitHeader& header) {
    ASSIGN_OR_RETURN(const std::unique_ptr<Unit> unit, Unit::Open(file, header));
    if (!unit->IsSkeleton()) return Convert(*unit, names_);
    if (!unit->HasCode()) return absl::OkStatus();
    return About(unit->String(unit->root()[kDwoName]).value_or("its split unit").substr(0, 200),
                 AddSkeleton(*unit));
  }

  bool lost_names() const {
    return lost_split_names_ || names_.found_damage() ||
           (!supplements_.dwz_is_missing && names_.failed_in_supplement());
  }

 private:
  absl::Status AddSkeleton(Unit& skeleton) {
    ASSIGN_OR_RETURN(SplitFile* const file, supplements_.find_split_file(skeleton.DwoId()));
    if (file == nullptr) {
      // With -fsplit-dwarf-inlining a skeleton has the inlined calls. Otherwise its lines alone
      // would put an inlined function's line under its caller's name.
      return skeleton.HasChildren() ? Convert(skeleton, names_) : absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const std::unique_ptr<Unit> unit, file->OpenUnit(skeleton));
    NameFinder names;  // It must not outlive the units that it has seen.
    absl::Status status = Convert(*unit, names);
    lost_split_names_ |= names.found_damage();
    return status;
  }

  absl::Status Convert(Unit& unit, NameFinder& names) {
    RETURN_IF_ERROR(ConvertUnit(unit, code_, address_mask_, names, builder_));
    builder_.NoteSource(SymbolSource::kDwarf);
    return absl::OkStatus();
  }

  const Supplements& supplements_;
  const AddressSet& code_;
  const uint64_t address_mask_;
  IndexBuilder& builder_;
  NameFinder names_;
  bool lost_split_names_ = false;
};

}  // namespace

std::vector<std::string> AddDwarf(const Sections& sections, const Supplements& supplements,
                                  const AddressSet& code, Architecture architecture,
                                  IndexBuilder& builder) {
  std::optional<DebugInfo> dwz;
  if (supplements.dwz) dwz.emplace(*supplements.dwz);
  DebugInfo file(sections, dwz ? &*dwz : nullptr);
  FileConverter converter(supplements, code, architecture, builder);
  size_t damaged = 0;
  std::string first_damage;
  for (const UnitHeader& header : file.headers()) {
    // dwz moves no entry that has code, so partial units matter only where others refer to them.
    if (header.type == DW_UT_type || header.type == DW_UT_partial) continue;
    const absl::Status status = converter.AddUnit(file, header);
    if (!status.ok() && damaged++ == 0) {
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
  if (converter.lost_names()) {
    warnings.emplace_back("DWARF is damaged: the names of some functions cannot be read");
  }
  return warnings;
}

}  // namespace telesym::dwarf
