// Looks at the files behind a process's code, through the agent library. Samples are read a little
// late, so the process may have unloaded the file or ended, and the path may name another by now.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "core/base/file.h"
#include "core/perf/processes.h"

namespace telesym::profiler {

// The module ID of what `region` showed when it was mapped, or empty.
std::string Identify(pid_t task, const perf::Region& region);

// The file whose ID the region's image has, or a copy of the vDSO.
std::optional<File> OpenBinary(pid_t task, const perf::Region& region);

// Programs copy their code onto huge pages, which no file backs. Returns the parts of `region` that
// lie in the load segments of a module whose other mappings are beside it.
std::vector<perf::Region> FindRemappedCode(pid_t task, const perf::Region& region);

}  // namespace telesym::profiler
