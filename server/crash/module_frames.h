// Finds the build and the reading for the frames that a crash has in one module. They are judged
// together, since one frame's symbol can show that the others are being misread.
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

struct ModuleAnswer {
  // One for each frame. Those with a `failure` may have no reading.
  std::vector<Placement> placements;
  // The APK that holds them, if the request named one.
  std::shared_ptr<const OpenBuild> apk = nullptr;
  bool reading_assumed = false;
  bool inferred = false;
};

ModuleAnswer Resolve(const Crash& crash, const ModuleFrames& module, Builds& builds);

// Whether the path shows that the file is the system's or another app's.
bool IsForeign(const Crash& crash, absl::string_view path);

}  // namespace telesym::crash
