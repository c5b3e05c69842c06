#include "core/dwarf/names.h"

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

Declaration ReadDeclaration(DieRef entry) {
  Declaration found;
  for (int hops = 0; entry.unit != nullptr && hops < kMaxOrigins; ++hops) {
    const auto read = entry.unit->DieAt(entry.offset);
    if (!read) break;
    const auto& [role, die] = *read;
    found.role = role;
    found.last = entry;
    if (found.linkage_name.empty()) found.linkage_name = entry.unit->String(die[kLinkageName]);
    if (found.name.empty()) found.name = entry.unit->String(die[kName]);
    if (found.line == 0) found.line = die[kDeclLine].number;
    if (found.file_unit == nullptr && die[kDeclFile]) {
      found.file = die[kDeclFile].number;
      found.file_unit = entry.unit;
    }
    entry = entry.unit->Reference(die[kOrigin]);
  }
  return found;
}

const Outline& Qualifier::OutlineOf(Unit& unit) {
  if (&unit == current_unit_) return *current_outline_;
  const auto [entry, added] = other_outlines_.try_emplace(&unit);
  if (added && !HasFlatNames(unit)) entry->second = ScanUnit(unit, AddressSet(), 0).outline;
  return entry->second;
}

std::string Qualifier::QualifiedName(const Declaration& function) {
  if (function.name.empty()) return "";
  std::string name(function.name);
  DieRef member = function.last;
  for (int depth = 0; member.unit != nullptr && depth < kMaxEnclosingScopes; ++depth) {
    const std::optional<uint64_t> parent = OutlineOf(*member.unit).ParentOf(member.offset);
    if (!parent) break;
    const Declaration scope = ReadDeclaration({member.unit, *parent});
    name = absl::StrCat(ScopeName(scope, name), "::", name);
    member = scope.last;
  }
  return name;
}

}  // namespace telesym::dwarf
