#include "server/crash/resolve.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/crash/grouping/names.h"
#include "server/crash/inference.h"

namespace telesym::crash {
namespace {

// A build that no ID names is accepted with one contradiction for this many agreements.
constexpr size_t kAgreementsPerContradiction = 4;

// One candidate under one reading.
struct Trial {
  size_t Count(Fit fit) const {
    return std::ranges::count_if(placements,
                                 [&](const Placement& p) { return !p.failure && p.fit == fit; });
  }
  size_t Confirmed() const { return std::ranges::count(placements, true, &Placement::name_agrees); }
  bool Failed() const {
    return std::ranges::all_of(placements,
                               [](const Placement& p) { return p.failure.has_value(); });
  }
  auto Score() const {
    return std::tuple(Count(Fit::kFully), Count(Fit::kPartly), expected, Count(Fit::kUntested),
                      Count(Fit::kContradicted));
  }

  Candidate candidate;
  bool expected = false;  // The Android version allows the reading.
  std::vector<Placement> placements = {};
};

// Android 9 and 10 print virtual addresses exactly for the files whose code starts at offset 0.
bool LayoutAllows(const Crash& crash, const NativeFrame& frame, const Placement& placement) {
  const int version = crash.android_version.value_or(0);
  const bool linked = placement.reading == PcReading::Kind::kVirtualAddress;
  if (frame.pc_kind != PcKind::kTombstone || (version != 9 && version != 10) || !placement.build ||
      (!linked && placement.reading != PcReading::Kind::kElfOffset)) {
    return true;
  }
  const std::span<const Segment> segments = placement.build->index.segments();
  return segments.empty() ? !linked
                          : linked == (segments[0].offset == FileOffset{0} &&
                                       segments[0].address != VirtualAddress{0});
}

// Nothing if the rule makes no sense for the candidate.
std::optional<Trial> Try(const Crash& crash, const ModuleFrames& module, const Candidate& candidate,
                         Rule rule, Builds& builds) {
  Trial trial = {candidate};
  bool any = false;
  for (const NativeFrame* frame : module.frames) {
    std::optional<Placement> placement =
        Place(*frame, rule.Apply(*frame, crash.architecture), candidate, builds);
    any |= placement.has_value();
    if (!placement) {
      placement = {rule.kind, std::nullopt, candidate.build};
      placement->answer.set_status(v1::ADDRESS_STATUS_OUT_OF_RANGE);
      placement->fit = Fit::kOutOfRange;
    }
    trial.placements.push_back(*std::move(placement));
  }
  return any ? std::optional(std::move(trial)) : std::nullopt;
}

// Tries the readings of the crash's version, and then the others.
void AddTrials(const Crash& crash, const ModuleFrames& module, const Candidate& candidate,
               Builds& builds, std::vector<Trial>& trials) {
  std::vector<Rule> tried;
  for (const std::optional<int> version : {crash.android_version, std::optional<int>()}) {
    for (const Rule& rule : RulesFor(module, version, crash.architecture)) {
      if (std::ranges::count(tried, rule) != 0) continue;
      tried.push_back(rule);
      std::optional<Trial> trial = Try(crash, module, candidate, rule, builds);
      if (!trial) continue;
      trial->expected = version == crash.android_version &&
                        LayoutAllows(crash, *module.frames[0], trial->placements[0]);
      // Only the device's own symbols can overrule its version.
      if (trial->expected || trial->Count(Fit::kFully) > 0) trials.push_back(*std::move(trial));
    }
  }
}

// Of equals, the first is best. `trials` is not empty.
ModuleAnswer Choose(std::vector<Trial> trials) {
  Trial& best = *std::ranges::max_element(trials, {}, &Trial::Score);
  const bool assumed = std::ranges::any_of(trials, [&](const Trial& other) {
    if (other.candidate.build != best.candidate.build) return false;
    // A reading that could not be tried has not been ruled out.
    if (other.Failed()) return other.expected && !best.Failed() && best.Confirmed() == 0;
    return other.Score() == best.Score() &&
           !std::ranges::equal(other.placements, best.placements, {}, &Placement::address,
                               &Placement::address);
  });
  return {std::move(best.placements), best.candidate.build->is_apk ? best.candidate.build : nullptr,
          assumed};
}

ModuleAnswer ResolveById(const Crash& crash, const ModuleFrames& module, Builds& builds) {
  const NativeFrame& first = *module.frames[0];
  const absl::string_view name = LibraryName(first);
  const Builds::Opened& opened =
      builds.Want(module.id, name.empty() ? first.path : name, module.gained);
  if (!opened.build) return FailAll(module, opened.failure);
  std::vector<Trial> trials;
  AddTrials(crash, module, {opened.build}, builds, trials);
  if (!trials.empty()) return Choose(std::move(trials));
  return FailAll(module, {v1::FRAME_STATUS_UNSUPPORTED_INPUT,
                          "the pc does not say where in this build it is"});
}

bool HasFileName(const OpenBuild& build, absl::string_view path) {
  return std::ranges::any_of(
      build.file_names, [&](absl::string_view own) { return FileName(own) == FileName(path); });
}

// An offset or a library's name fits many APKs, so without symbols the path has to be plausible.
bool IsPlausible(const Crash& crash, const NativeFrame& frame, const Trial& trial) {
  const OpenBuild& build = *trial.candidate.build;
  if (trial.Confirmed() > 0) return true;
  if (IsSystemPath(frame.path) && HasFileName(build, frame.path)) return true;
  if (!build.is_apk && !IsBytecode(trial.placements[0].reading))
    return !IsAnotherApps(crash, frame.path);
  return !IsForeign(crash, frame.path);
}

bool Contradicts(const NativeFrame& frame, const Placement& placement) {
  return !placement.failure &&
         (placement.fit < Fit::kUntested ||
          (placement.fit != Fit::kUntested && !frame.symbol.empty() && !placement.name_agrees));
}

bool IsContradicted(const ModuleFrames& module, const Trial& trial) {
  size_t count = 0;
  for (size_t i = 0; i < module.frames.size(); ++i) {
    count += Contradicts(*module.frames[i], trial.placements[i]) ? 1 : 0;
  }
  return count * kAgreementsPerContradiction > trial.Confirmed();
}

Failure Mismatch(const OpenBuild& build) {
  return {v1::FRAME_STATUS_MISMATCH, absl::StrCat("the frames do not fit ", build.id,
                                                  "; name the very file that the device had")};
}

// Nothing if none of the named builds is meant for the module.
std::optional<ModuleAnswer> ResolveByName(const Crash& crash, const ModuleFrames& module,
                                          Builds& builds) {
  const NativeFrame& first = *module.frames[0];
  std::vector<Trial> trials;
  for (const Builds::Opened* named : builds.named()) {
    if (MayPass(named->failure.status)) return FailAll(module, named->failure);
    if (!named->build) continue;
    for (const Candidate& candidate : CandidatesFor(first, crash.architecture, named->build)) {
      AddTrials(crash, module, candidate, builds, trials);
    }
  }
  std::erase_if(trials, [&](const Trial& trial) { return !IsPlausible(crash, first, trial); });
  if (trials.empty()) return std::nullopt;
  const Failure mismatch = Mismatch(*trials[0].candidate.build);
  std::erase_if(trials, [&](const Trial& trial) { return IsContradicted(module, trial); });
  if (trials.empty()) return FailAll(module, mismatch);

  const auto rank = [&](const Trial& trial) {
    return std::pair(trial.Confirmed(), HasFileName(*trial.candidate.build, first.path));
  };
  const auto best = rank(*std::ranges::max_element(trials, {}, rank));
  std::erase_if(trials, [&](const Trial& trial) { return rank(trial) != best; });
  const auto holder = [](const Trial& trial) { return trial.placements[0].build.get(); };
  if (std::ranges::any_of(trials, [&](const Trial& t) { return holder(t) != holder(trials[0]); })) {
    for (const Trial& trial : trials) {
      if (trial.Failed()) return ModuleAnswer{trial.placements};
    }
    return FailAll(module, {v1::FRAME_STATUS_AMBIGUOUS,
                            "several of the named builds or their ABIs fit; name only one"});
  }
  ModuleAnswer answer = Choose(std::move(trials));
  for (size_t i = 0; i < module.frames.size(); ++i) {
    Placement& placement = answer.placements[i];
    if (Contradicts(*module.frames[i], placement)) {
      placement = {placement.reading, Mismatch(*placement.build)};
    }
  }
  return answer;
}

}  // namespace

ModuleAnswer Resolve(const Crash& crash, const ModuleFrames& module, Builds& builds) {
  const NativeFrame& first = *module.frames[0];
  if (first.pc_kind == PcKind::kAbsolute ||
      (first.backing == Backing::kNone && module.id.empty())) {
    return FailAll(module, {v1::FRAME_STATUS_NO_FILE, "the report names no file for this code"});
  }
  if (!module.id.empty()) return ResolveById(crash, module, builds);
  if (std::ranges::all_of(module.frames, &NativeFrame::cut_short)) {
    return FailAll(module,
                   {v1::FRAME_STATUS_NO_ID, "the line is cut short, or its build ID is damaged"});
  }
  if (std::optional<ModuleAnswer> answer = ResolveByName(crash, module, builds)) {
    return *std::move(answer);
  }
  if (!builds.options().no_infer()) {
    if (std::optional<ModuleAnswer> answer = Infer(crash, module, builds))
      return *std::move(answer);
  }
  if (absl::EndsWith(first.path, ".vdex")) {
    return FailAll(module, {v1::FRAME_STATUS_NO_ID,
                            "the device made this file; upload its copy and name it with --with, "
                            "unless it holds compact DEX, which is not read"});
  }
  return FailAll(module, {v1::FRAME_STATUS_NO_ID,
                          "the report gives no ID; upload the file and name it with --with"});
}

}  // namespace telesym::crash
