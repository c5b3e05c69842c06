#include "core/dwarf/names.h"

#include <dwarf.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace telesym::dwarf {
namespace {

// Both also end a chain that loops.
constexpr int kMaxOrigins = 16;
constexpr int kMaxEnclosingScopes = 64;

absl::string_view ScopeName(const Declaration& scope, absl::string_view member) {
  if (!scope.name.empty()) return scope.name;
  if (scope.role == Role::kNamespace) return "(anonymous namespace)";
  return absl::StartsWith(member, "operator()") ? "{lambda}" : "{unnamed type}";
}

}  // namespace

Declaration ReadDeclaration(DieRef entry, Wanted wanted) {
  Declaration found;
  Value link = {entry.offset, DW_FORM_ref_addr};
  for (int hops = 0; entry.unit != nullptr && hops < kMaxOrigins; ++hops) {
    const Die die = entry.unit->DieAt(entry.offset);
    if (!die.role()) break;
    const auto read_name = [&](Value value, absl::string_view& name) {
      if (!value || !name.empty()) return;
      const std::optional<absl::string_view> text = entry.unit->String(value);
      if (!text) found.unreadable = value;
      name = text.value_or("");
    };
    found.role = *die.role();
    found.last = entry;
    read_name(die[kLinkageName], found.linkage_name);
    if (wanted == Wanted::kBothNames || found.linkage_name.empty())
      read_name(die[kName], found.name);
    if (found.line == 0) found.line = die[kDeclLine].number;
    if (found.file_unit == nullptr && die[kDeclFile]) {
      found.file = die[kDeclFile].number;
      found.file_unit = entry.unit;
    }
    link = die[kOrigin];
    entry = entry.unit->Reference(link);
  }
  if (link) found.unreadable = link;
  return found;
}

const Outline& NameFinder::OutlineOf(Unit& unit) {
  if (&unit == current_unit_) return *current_outline_;
  const auto [entry, added] = other_outlines_.try_emplace(&unit);
  if (added && !HasFlatNames(unit)) entry->second = ScanUnit(unit, AddressSet(), 0).outline;
  return entry->second;
}

bool NameFinder::IsWhole(const Declaration& declaration) {
  if (!declaration.unreadable) return true;
  (IsInSupplement(declaration.unreadable) ? failed_in_supplement_ : found_damage_) = true;
  return false;
}

IndexBuilder::NameId NameFinder::Add(DieRef function, IndexBuilder& builder) {
  const Declaration found = ReadDeclaration(function, Wanted::kBestName);
  absl::string_view name = found.linkage_name;
  if (name.empty()) {
    if (!IsWhole(found) || found.name.empty()) return builder.AddName("", "", found.line);
    if (!HasFlatName(found)) {
      const std::string qualified = QualifiedName(found);
      return builder.AddName(qualified.empty() ? "" : found.name, qualified, found.line);
    }
    name = found.name;
  }
  const auto [entry, added] = by_place_.try_emplace(std::pair(name.data(), found.line));
  if (added) entry->second = builder.AddName(name, "", found.line);
  return entry->second;
}

bool NameFinder::HasFlatName(const Declaration& function) const {
  const Unit& unit = *function.last.unit;
  // A partial unit states no language, and has that of the unit that imports it.
  return HasFlatNames(unit.root()[kLanguage] ? unit : *current_unit_);
}

std::string NameFinder::QualifiedName(const Declaration& function) {
  std::string name(function.name);
  DieRef member = function.last;
  for (int depth = 0; member.unit != nullptr && depth < kMaxEnclosingScopes; ++depth) {
    const std::optional<uint64_t> parent = OutlineOf(*member.unit).ParentOf(member.offset);
    if (!parent) break;
    const Declaration scope = ReadDeclaration({member.unit, *parent});
    if (scope.name.empty() && !IsWhole(scope)) return "";
    name = absl::StrCat(ScopeName(scope, name), "::", name);
    member = scope.last;
  }
  return name;
}

}  // namespace telesym::dwarf
