#include "core/profile/function_table.h"

#include <algorithm>

namespace telesym::profile {

std::vector<MappingWork> FindWork(const pprof::Profile& profile) {
  const IdTable mappings(profile.mapping());
  const IdTable functions(profile.function());
  // Go's runtime gives an address in C code a line whose function is all blank.
  const auto says_something = [&](const pprof::Line& line) {
    const pprof::Function& function = profile.function(functions.Find(line.function_id()));
    return !profile.string_table(function.name()).empty() ||
           !profile.string_table(function.system_name()).empty() ||
           !profile.string_table(function.filename()).empty();
  };
  std::vector<MappingWork> work(profile.mapping_size() + 1);
  for (int i = 0; i < profile.location_size(); ++i) {
    const pprof::Location& location = profile.location(i);
    MappingWork& of_mapping =
        location.mapping_id() == 0 ? work.back() : work[mappings.Find(location.mapping_id())];
    if (std::any_of(location.line().begin(), location.line().end(), says_something)) {
      ++of_mapping.kept;
    } else {
      of_mapping.unresolved.push_back(i);
    }
  }
  return work;
}

FunctionTable::FunctionTable(pprof::Profile& profile)
    : profile_(profile), taken_(profile.function()) {
  for (int i = 0; i < profile.string_table_size(); ++i) {
    strings_.try_emplace(profile.string_table(i), i);
  }
}

int64_t FunctionTable::AddString(absl::string_view text) {
  bytes_added_ += sizeof(std::string) + text.size();
  return strings_
      .lazy_emplace(text,
                    [&](const auto& construct) {
                      const int64_t number = profile_.string_table_size();
                      profile_.add_string_table(text.data(), text.size());
                      construct(profile_.string_table(number), number);
                    })
      ->second;
}

uint64_t FunctionTable::AddFunction(int64_t name, int64_t system_name, int64_t filename,
                                    int64_t start_line) {
  uint64_t& id = functions_[{name, system_name, filename, start_line}];
  if (id != 0) return id;
  do {
    id = ++last_id_;
  } while (taken_.Find(id) != IdTable::kAbsent);
  pprof::Function& function = *profile_.add_function();
  function.set_id(id);
  function.set_name(name);
  function.set_system_name(system_name);
  function.set_filename(filename);
  function.set_start_line(start_line);
  bytes_added_ += sizeof(function);
  return id;
}

}  // namespace telesym::profile
