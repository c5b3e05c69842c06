// The frames that a crash has in one module. They are judged together, since one frame's symbol can
// show that the others are being misread.
#pragma once

#include <map>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "server/crash/placement.h"

namespace telesym::crash {

struct ModuleFrames {
  struct Position {
    size_t thread;
    size_t frame;

    auto operator<=>(const Position&) const = default;
  };

  std::string id;  // Empty if no frame gives one.
  std::vector<const NativeFrame*> frames;
  std::vector<Position> positions;  // One for each frame.
  size_t gained = 0;                // How many have no answer yet. The rest are only evidence.
};

// Sorts a crash's native frames by module, as they arrive.
class ModuleGrouper {
 public:
  // How many of a module's earlier frames join its new ones: the first half, and the latest. With
  // all of them, a crash that comes a line at a time would take quadratic time.
  static constexpr size_t kEarlierFrames = 64;

  // The modules that the `gained` frames are in. Each frame is given once.
  std::vector<ModuleFrames> Add(const Crash& crash, std::span<const ModuleFrames::Position> gained);

 private:
  using Place = std::tuple<std::string, std::string, std::optional<uint64_t>, Backing, PcKind>;

  struct File {
    // That of all its frames that have one; empty if they disagree.
    std::optional<std::string> id;
    // By the frames' own IDs.
    std::map<std::string, std::vector<ModuleFrames::Position>> earlier;
  };

  std::map<Place, File, std::less<>> files_;
};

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
