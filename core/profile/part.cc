#include "core/profile/part.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_set.h"
#include "core/profile/placement.h"

namespace telesym::profile {

std::vector<int> LocationsByFile(const pprof::Profile& whole) {
  std::vector<int> mappings(whole.mapping_size());
  std::iota(mappings.begin(), mappings.end(), 0);
  std::ranges::stable_sort(mappings, {}, [&](int i) { return whole.mapping(i).filename(); });
  const std::vector<MappingWork> work = FindWork(whole);
  std::vector<int> locations;
  for (const int i : mappings) {
    locations.insert(locations.end(), work[i].unresolved.begin(), work[i].unresolved.end());
  }
  return locations;
}

Parts::Parts(pprof::Profile& whole)
    : whole_(whole),
      original_mappings_(whole.mapping()),
      mappings_(whole.mapping()),
      locations_(whole.location()),
      callees_(FindCallees(whole)),
      functions_(whole) {}

pprof::Profile Parts::Cut(std::span<const int> locations, bool with_calls) const {
  pprof::Profile part;
  part.add_string_table("");
  FunctionTable strings(part);
  absl::flat_hash_set<uint64_t> mappings;
  for (const int position : locations) {
    const pprof::Location& location = whole_.location(position);
    pprof::Location& copy = *part.add_location();
    copy.set_id(location.id());
    copy.set_mapping_id(location.mapping_id());
    copy.set_address(location.address());
    if (!mappings.insert(location.mapping_id()).second) continue;
    pprof::Mapping& mapping = *part.add_mapping();
    mapping = original_mappings_[mappings_.Find(location.mapping_id())];
    mapping.set_filename(strings.AddString(whole_.string_table(mapping.filename())));
    mapping.set_build_id(strings.AddString(whole_.string_table(mapping.build_id())));
  }
  if (with_calls) AddCalls(locations, part);
  return part;
}

void Parts::AddCalls(std::span<const int> locations, pprof::Profile& part) const {
  const IdTable in_part(part.location());
  uint64_t elsewhere = 1;  // It stands for each callee that is not in the part.
  while (in_part.Find(elsewhere) != IdTable::kAbsent) ++elsewhere;
  part.add_location()->set_id(elsewhere);
  for (const int position : locations) {
    const pprof::Location& caller = whole_.location(position);
    const pprof::Mapping& mapping = whole_.mapping(mappings_.Find(caller.mapping_id()));
    if (callees_[position] == kCallsNothing ||
        !IsAbsentId(whole_.string_table(mapping.build_id()))) {
      continue;
    }
    const uint64_t callee = callees_[position] < 0 ? 0 : whole_.location(callees_[position]).id();
    pprof::Sample& call = *part.add_sample();
    call.add_location_id(in_part.Find(callee) == IdTable::kAbsent ? elsewhere : callee);
    call.add_location_id(caller.id());
  }
}

absl::Status Parts::Merge(const pprof::Profile& part) {
  absl::Status foreign = absl::DataLossError("the daemon answered with another profile");
  const auto string = [&](int64_t number) {
    return functions_.AddString(part.string_table(number));
  };
  std::vector<uint64_t> ids;
  for (const pprof::Function& function : part.function()) {
    const int64_t name = string(function.name());
    const int64_t system_name = string(function.system_name());
    ids.push_back(functions_.AddFunction(name, system_name, string(function.filename()),
                                         function.start_line()));
  }
  const IdTable functions(part.function());
  for (const pprof::Location& location : part.location()) {
    if (location.line().empty()) continue;
    const int position = locations_.Find(location.id());
    if (position == IdTable::kAbsent) return foreign;
    pprof::Location& out = *whole_.mutable_location(position);
    *out.mutable_line() = location.line();
    for (pprof::Line& line : *out.mutable_line()) {
      line.set_function_id(ids[functions.Find(line.function_id())]);
    }
    if (location.is_folded()) out.set_is_folded(true);
  }
  for (const pprof::Mapping& mapping : part.mapping()) {
    const int position = mappings_.Find(mapping.id());
    if (position == IdTable::kAbsent) return foreign;
    pprof::Mapping& out = *whole_.mutable_mapping(position);
    if (mapping.has_functions()) out.set_has_functions(true);
    if (mapping.has_filenames()) out.set_has_filenames(true);
    if (mapping.has_line_numbers()) out.set_has_line_numbers(true);
    if (mapping.has_inline_frames()) out.set_has_inline_frames(true);
  }
  return absl::OkStatus();
}

}  // namespace telesym::profile
