// Where a frame's pc lands in a build under one reading, and whether the device's symbol agrees.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/crash/pc_reading.h"
#include "server/crash/builds.h"

namespace telesym::crash {

// A build that may hold a module's frames.
struct Candidate {
  std::shared_ptr<const OpenBuild> build;
  // Of an APK: the library or DEX file. If null, each frame's offset chooses one.
  const OpenBuild::Member* member = nullptr;
};

// From the worst to the best.
enum class Fit {
  kOutOfRange,
  kContradicted,
  kUntested,  // The device printed no symbol, or the build has none to compare.
  kPartly,    // The name or the offset agrees, and the other was not printed or does not.
  kFully,
};

struct Placement {
  PcReading::Kind reading;
  std::optional<Failure> failure;  // The build cannot be asked, and the rest is unset.
  std::shared_ptr<const OpenBuild> build = nullptr;
  const OpenBuild::Member* member = nullptr;
  VirtualAddress address = {};
  v1::SymbolizedAddress answer = {};
  Fit fit = Fit::kUntested;
  bool name_agrees = false;
  bool line_is_pc = false;  // As index_format::kLineIsPc.
};

bool IsBytecode(PcReading::Kind reading);
// Whether the reading's address is a position in an APK or jar.
bool CountsInArchive(const NativeFrame& frame, PcReading::Kind reading);
// The crash's own architecture if it is known, else the one in the frame's path.
Architecture ArchitectureOf(const NativeFrame& frame, Architecture of_crash);
// The library's name without its folder or archive; empty if the frame names only an APK.
absl::string_view LibraryName(const NativeFrame& frame);

// The parts of `named` that bear the frame's name, or could hold it at its offset.
std::vector<Candidate> CandidatesFor(const NativeFrame& frame, Architecture architecture,
                                     const std::shared_ptr<const OpenBuild>& named);

// Nothing if the reading makes no sense for the candidate.
std::optional<Placement> Place(const NativeFrame& frame, PcReading reading,
                               const Candidate& candidate, Builds& builds);

}  // namespace telesym::crash
