// The frames that a crash has in one module. They are judged together, since one frame's symbol can
// show that the others are being misread.
#pragma once

#include <string>
#include <vector>

#include "server/crash/placement.h"

namespace telesym::crash {

struct ModuleFrames {
  struct Position {
    size_t thread;
    size_t frame;
  };

  std::string id;  // Empty if no frame gives one.
  std::vector<const NativeFrame*> frames;
  std::vector<Position> positions;  // One for each frame.
};

// The crash's native frames, by module.
std::vector<ModuleFrames> GroupByModule(const Crash& crash);

// A reading as it applies to all of a module's frames.
struct Rule {
  PcReading::Kind kind;
  uint64_t added;  // To the pc.

  PcReading Apply(const NativeFrame& frame, Architecture architecture) const;
  bool operator==(const Rule&) const = default;
};

// Those that every frame allows, best first.
std::vector<Rule> RulesFor(const ModuleFrames& module, std::optional<int> version,
                           Architecture architecture);

struct ModuleAnswer {
  // One for each frame. Those with a `failure` may have no reading.
  std::vector<Placement> placements;
  // The APK that holds them, if the request named one.
  std::shared_ptr<const OpenBuild> apk = nullptr;
  bool reading_assumed = false;
  bool inferred = false;
};

ModuleAnswer FailAll(const ModuleFrames& module, const Failure& failure);

// Whether the path shows that the file is another app's; and that, or the system's.
bool IsAnotherApps(const Crash& crash, absl::string_view path);
bool IsForeign(const Crash& crash, absl::string_view path);

}  // namespace telesym::crash
