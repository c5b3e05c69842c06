// Indexes that were made without a build's DWARF, because it did not fit in a worker's memory.
//
// One is stored as a variant of the full index, named by the limit. So it is never taken for that
// one, which is looked for first, and a daemon with another limit makes its own attempt.
#pragma once

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "core/convert/facts.h"
#include "server/cache/open_build.h"
#include "server/catalog/catalog.h"
#include "server/worker/worker_pool.h"

namespace telesym {

inline bool HasDwarf(const FileRecord& file) { return Holds(file.facts(), "dwarf"); }

inline bool MayFallBack(const BuildRecord& build) {
  return std::ranges::any_of(build.files, HasDwarf);
}

inline std::string FallbackGeneration(const std::string& full, const WorkerPool& workers) {
  return absl::StrCat(full, ".", workers.memory_limit());
}

inline bool IsFallback(const OpenBuild& open) {
  return WithoutVariant(open.generation) != open.generation;
}

// If `open` is such an index of `build`, says what it lacks.
inline void NoteFallback(const BuildRecord& build, const WorkerPool& workers, OpenBuild& open) {
  if (!IsFallback(open)) return;
  for (const FileRecord& file : build.files) {
    if (!HasDwarf(file)) continue;
    open.left_out.push_back({"the DWARF of " + file.name(), "", workers.OutOfMemory()});
  }
}

}  // namespace telesym
