#include "server/crash/module_frames.h"

#include <algorithm>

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

std::vector<ModuleFrames> ModuleGrouper::Add(const Crash& crash,
                                             std::span<const ModuleFrames::Position> gained) {
  const auto frame_at = [&](ModuleFrames::Position position) {
    return std::get_if<NativeFrame>(&crash.threads[position.thread].frames[position.frame].code);
  };
  std::vector<std::pair<ModuleFrames::Position, File*>> arrivals;
  for (const ModuleFrames::Position position : gained) {
    const NativeFrame* frame = frame_at(position);
    if (frame == nullptr) continue;
    const auto place =
        std::tie(frame->path, frame->member, frame->offset, frame->backing, frame->pc_kind);
    auto found = files_.find(place);
    if (found == files_.end()) found = files_.emplace(place, File()).first;
    File& file = found->second;
    arrivals.emplace_back(position, &file);
    if (frame->build_id.empty() || frame->path.empty()) continue;
    file.id = !file.id || file.id == frame->build_id ? frame->build_id : "";
  }

  std::map<std::pair<File*, absl::string_view>, size_t> numbers;
  std::vector<ModuleFrames> modules;
  for (const auto& [position, file] : arrivals) {
    // A line with no ID, as when the log cut it short, has that of the other frames in its file, if
    // they agree.
    const std::string& own = frame_at(position)->build_id;
    const std::string& id = own.empty() && file->id ? *file->id : own;
    const auto [entry, added] = numbers.try_emplace({file, id}, modules.size());
    if (added) {
      std::vector<ModuleFrames::Position> earlier = file->earlier[id];
      if (!id.empty() && id == file->id) {
        std::ranges::copy(file->earlier[""], std::back_inserter(earlier));
      }
      modules.push_back({id, {}, std::move(earlier)});
    }
    modules[entry->second].positions.push_back(position);
    ++modules[entry->second].gained;
  }
  for (const auto& [position, file] : arrivals) {
    std::vector<ModuleFrames::Position>& earlier = file->earlier[frame_at(position)->build_id];
    if (earlier.size() == kEarlierFrames) earlier.erase(earlier.begin() + kEarlierFrames / 2);
    earlier.push_back(position);
  }
  for (ModuleFrames& module : modules) {
    std::ranges::sort(module.positions);
    std::ranges::transform(module.positions, std::back_inserter(module.frames), frame_at);
  }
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
