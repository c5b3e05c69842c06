#include "server/crash/module_frames.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "absl/strings/match.h"
#include "core/crash/grouping/names.h"

namespace telesym::crash {
namespace {

std::vector<PcReading> ReadingsOf(NativeFrame frame, std::optional<int> version,
                                  Architecture architecture) {
  // The vDSO has no file, but it has an ID to be uploaded under.
  if (frame.backing == Backing::kNone && !frame.build_id.empty()) frame.backing = Backing::kFile;
  return PcReadings(frame, version, architecture);
}

uint64_t PcOf(const NativeFrame& frame, PcReading::Kind kind, Architecture architecture) {
  return IsBytecode(kind) ? frame.pc : frame.pc & CodeAddressMask(architecture);
}

}  // namespace

PcReading Rule::Apply(const NativeFrame& frame, Architecture architecture) const {
  return {kind, PcOf(frame, kind, architecture) + added};
}

std::vector<Rule> RulesFor(const ModuleFrames& module, std::optional<int> version,
                           Architecture architecture) {
  std::vector<Rule> rules;
  for (const NativeFrame* frame : module.frames) {
    std::vector<Rule> own;
    for (const auto [kind, address] : ReadingsOf(*frame, version, architecture)) {
      own.push_back({kind, address - PcOf(*frame, kind, architecture)});
    }
    if (rules.empty()) rules = own;
    if (own.empty()) continue;
    std::erase_if(rules, [&](const Rule& rule) { return std::ranges::count(own, rule) == 0; });
  }
  return rules;
}

ModuleAnswer FailAll(const ModuleFrames& module, const Failure& failure) {
  return {std::vector(module.frames.size(), Placement{{}, failure})};
}

std::vector<ModuleFrames> GroupByModule(const Crash& crash) {
  using Place =
      std::tuple<absl::string_view, absl::string_view, std::optional<uint64_t>, Backing, PcKind>;
  const auto place_of = [](const NativeFrame& frame) {
    return Place(frame.path, frame.member, frame.offset, frame.backing, frame.pc_kind);
  };
  const auto for_each_frame = [&](const auto& visit) {
    for (size_t t = 0; t < crash.threads.size(); ++t) {
      for (size_t f = 0; f < crash.threads[t].frames.size(); ++f) {
        const auto* frame = std::get_if<NativeFrame>(&crash.threads[t].frames[f].code);
        if (frame != nullptr) visit(*frame, ModuleFrames::Position{t, f});
      }
    }
  };
  // A line with no ID, as when the log cut it short, has that of the other frames in its file, if
  // they agree.
  std::map<Place, absl::string_view> ids;
  for_each_frame([&](const NativeFrame& frame, ModuleFrames::Position) {
    if (frame.build_id.empty() || frame.path.empty()) return;
    absl::string_view& id = ids.try_emplace(place_of(frame), frame.build_id).first->second;
    if (id != frame.build_id) id = {};
  });
  std::map<std::pair<Place, absl::string_view>, size_t> numbers;
  std::vector<ModuleFrames> modules;
  for_each_frame([&](const NativeFrame& frame, ModuleFrames::Position position) {
    absl::string_view id = frame.build_id;
    if (id.empty()) id = ids[place_of(frame)];
    const auto [entry, added] = numbers.try_emplace({place_of(frame), id}, modules.size());
    if (added) modules.push_back({std::string(id), {}, {}});
    modules[entry->second].frames.push_back(&frame);
    modules[entry->second].positions.push_back(position);
  });
  return modules;
}

bool IsAnotherApps(const Crash& crash, absl::string_view path) {
  // An app's folder is named for its package, and so is its process, before any colon.
  const absl::string_view package =
      absl::string_view(crash.process).substr(0, crash.process.find(':'));
  const bool is_package = absl::StrContains(package, '.') && !absl::StrContains(package, '/');
  return is_package && absl::StartsWith(path, "/data/app/") && !absl::StrContains(path, package);
}

bool IsForeign(const Crash& crash, absl::string_view path) {
  return IsSystemPath(path) || IsAnotherApps(crash, path);
}

}  // namespace telesym::crash
