// Indexes that were made without a build's DWARF, because it did not fit in a worker's memory.
//
// One is stored under a name of its own, which holds the limit. So it is never taken for the full
// index, which is looked for first, and a daemon with another limit makes its own attempt.
#pragma once

#include <algorithm>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "server/cache/open_build.h"
#include "server/catalog/catalog.h"
#include "server/worker/worker_pool.h"

namespace telesym {

inline bool HasDwarf(const FileRecord& file) {
  return std::ranges::count(file.facts().contents(), "dwarf") != 0;
}

inline bool MayFallBack(const BuildRecord& build) {
  return std::ranges::any_of(build.files, HasDwarf);
}

inline std::string FallbackGeneration(const std::string& full, const WorkerPool& workers) {
  return absl::StrCat(full, ".", workers.memory_limit());
}

inline bool IsFallback(const OpenBuild& open) { return absl::StrContains(open.generation, "."); }

// If `open` is such an index of `build`, says what it lacks.
inline void NoteFallback(const BuildRecord& build, const WorkerPool& workers, OpenBuild& open) {
  if (!IsFallback(open)) return;
  for (const FileRecord& file : build.files) {
    if (!HasDwarf(file)) continue;
    open.left_out.push_back({"the DWARF of " + file.name(), "", workers.OutOfMemory()});
  }
}

}  // namespace telesym
