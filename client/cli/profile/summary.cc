#include "client/cli/profile/summary.h"

#include <algorithm>
#include <map>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/cli/format.h"
#include "core/profile/placement.h"

namespace telesym::cli {
namespace {

std::string WhyUnresolved(const v1::ProfileMapping& mapping, absl::string_view name) {
  const v1::ModuleResult& result = mapping.result();
  if (result.status() != v1::MODULE_STATUS_OK) {
    const absl::string_view message = absl::StripPrefix(result.message(), absl::StrCat(name, ": "));
    return absl::StrCat(Name(result.status()), ": ", message);
  }
  if (mapping.inferred()) return absl::StrCat("they do not fit build ", result.id());
  if (result.symbol_source() == v1::SYMBOL_SOURCE_DYNAMIC_SYMBOLS) {
    return absl::StrCat("build ", result.id(), " has only exported names; upload its debug file");
  }
  for (const v1::MemberResult& member : result.members()) {
    if (member.result().status() == v1::MODULE_STATUS_OK) continue;
    return absl::StrCat(member.name(), ": ", member.result().message());
  }
  return absl::StrCat("no symbol of build ", result.id(), " covers them");
}

}  // namespace

std::vector<std::string> Summary(const v1::SymbolizeProfileResponse& response, size_t max_modules) {
  std::vector<std::string> text;
  const v1::LocationCounts& counts = response.locations();
  text.push_back(absl::StrCat(Count(counts.symbolized(), "location"), " symbolized, ",
                              counts.kept(), " kept, ", counts.unresolved(), " unresolved"));
  // A module is mapped once in each process that uses it.
  std::map<std::pair<std::string, std::string>, uint64_t> unresolved;
  std::map<std::pair<std::string, std::string>, uint64_t> inferred;
  uint64_t unmapped = counts.unresolved();
  for (const v1::ProfileMapping& mapping : response.mappings()) {
    const std::string name(profile::ModuleName(mapping.filename()));
    if (mapping.inferred()) {
      inferred[{name, mapping.result().id()}] += mapping.locations().symbolized();
    }
    if (mapping.locations().unresolved() == 0) continue;
    unresolved[{name.empty() ? "a mapping with no name" : name, WhyUnresolved(mapping, name)}] +=
        mapping.locations().unresolved();
    unmapped -= mapping.locations().unresolved();
  }
  for (const auto& [module, count] : inferred) {
    text.push_back(absl::StrCat(
        "  ", module.first, ": ", count, " inferred: it has no build ID, and its ", "samples fit ",
        module.second.empty() ? "several builds" : "build ", module.second));
  }
  std::vector<std::pair<std::pair<std::string, std::string>, uint64_t>> lines(unresolved.begin(),
                                                                              unresolved.end());
  std::ranges::stable_sort(lines, [](const auto& a, const auto& b) { return a.second > b.second; });
  for (const auto& [module, count] : std::span(lines).first(std::min(lines.size(), max_modules))) {
    text.push_back(absl::StrCat("  ", module.first, ": ", count, " unresolved: ", module.second));
  }
  if (lines.size() > max_modules) {
    text.push_back(absl::StrCat("  and ", Count(lines.size() - max_modules, "more module")));
  }
  if (unmapped > 0) text.push_back(absl::StrCat("  ", unmapped, " unresolved: in no mapping"));
  return text;
}

}  // namespace telesym::cli
