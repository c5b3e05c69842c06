#include "core/profile/frame_names.h"

#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/base/status_macros.h"
#include "core/profile/function_table.h"
#include "core/profile/placement.h"
#include "core/profile/pprof_file.h"
#include "re2/re2.h"

namespace telesym::profile {
namespace {

// pprof matches its patterns against a name up to its parameters.
absl::string_view WithoutParameters(absl::string_view name) {
  for (size_t at = name.find('('); at != absl::string_view::npos; at = name.find('(', at + 1)) {
    if (absl::StartsWith(name.substr(at), "(anonymous namespace)")) continue;
    if (!absl::EndsWith(name.substr(0, at + 2), "operator()")) return name.substr(0, at);
  }
  return name;
}

absl::Status MarkDropped(const pprof::Profile& profile, NamedLocations& named) {
  named.dropped.resize(named.functions.size());
  const std::string& drop_text = profile.string_table(profile.drop_frames());
  const std::string& keep_text = profile.string_table(profile.keep_frames());
  if (drop_text.empty()) return absl::OkStatus();
  const RE2 drop(drop_text, RE2::Quiet);
  const RE2 keep(keep_text, RE2::Quiet);
  if (!drop.ok() || !keep.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the profile's ", drop.ok() ? "keep_frames" : "drop_frames",
                     " is not a regular expression: ", drop.ok() ? keep.error() : drop.error()));
  }
  for (size_t i = 0; i < named.functions.size(); ++i) {
    const std::string name(WithoutParameters(named.functions[i].name));
    named.dropped[i] = named.functions[i].resolved && RE2::FullMatch(name, drop) &&
                       (keep_text.empty() || !RE2::FullMatch(name, keep));
  }
  return absl::OkStatus();
}

class Namer {
 public:
  explicit Namer(const pprof::Profile& profile)
      : profile_(profile), mappings_(profile.mapping()), functions_(profile.function()) {}

  absl::StatusOr<NamedLocations> Run() && {
    for (const pprof::Location& location : profile_.location()) {
      named_.starts.push_back(named_.frames.size());
      const int mapping = mappings_.Find(location.mapping_id());
      const int64_t path = mapping == IdTable::kAbsent ? 0 : profile_.mapping(mapping).filename();
      if (location.line().empty()) named_.frames.push_back(Number(pprof::Function(), path));
      for (int i = location.line_size(); i-- > 0 && bytes_ <= kMaxPprofSize;) {
        const int function = functions_.Find(location.line(i).function_id());
        named_.frames.push_back(Number(profile_.function(function), path));
      }
      if (bytes_ > kMaxPprofSize) {
        return absl::ResourceExhaustedError(
            absl::StrCat("the functions' names pass the limit of ", kMaxPprofSize >> 20, " MiB"));
      }
    }
    named_.starts.push_back(named_.frames.size());
    RETURN_IF_ERROR(MarkDropped(profile_, named_));
    return std::move(named_);
  }

 private:
  uint32_t Number(const pprof::Function& function, int64_t path) {
    const int64_t string =
        profile_.string_table(function.name()).empty() ? function.system_name() : function.name();
    const auto [by_number, is_new] = by_numbers_.try_emplace({string, path});
    if (!is_new) return by_number->second;
    absl::string_view name = profile_.string_table(string);
    const absl::string_view module = ModuleName(profile_.string_table(path));
    const std::string& file = profile_.string_table(function.filename());
    bytes_ += name.size() + profile_.string_table(path).size() + file.size();
    const auto [by_text, added] = by_text_.try_emplace({name, module}, named_.functions.size());
    if (added) {
      const bool inferred = absl::ConsumeSuffix(&name, kInferredSuffix);
      named_.functions.push_back({.name = name.empty() ? Unresolved(module) : std::string(name),
                                  .module = std::string(module),
                                  .file = name.empty() ? "" : file,
                                  .resolved = !name.empty(),
                                  .inferred = inferred});
    }
    return by_number->second = by_text->second;
  }

  static std::string Unresolved(absl::string_view module) {
    if (absl::StartsWith(module, "[")) return std::string(module);
    return absl::StrCat("[", module.empty() ? "unknown" : module, "]");
  }

  const pprof::Profile& profile_;
  const IdTable mappings_;
  const IdTable functions_;
  NamedLocations named_;
  uint64_t bytes_ = 0;
  // Both are keyed by name and module.
  absl::flat_hash_map<std::pair<int64_t, int64_t>, uint32_t> by_numbers_;
  absl::flat_hash_map<std::pair<absl::string_view, absl::string_view>, uint32_t> by_text_;
};

}  // namespace

absl::StatusOr<NamedLocations> NameLocations(const pprof::Profile& profile) {
  return Namer(profile).Run();
}

}  // namespace telesym::profile
