// Reads /proc. A file that is gone, or may not be read, is empty.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "core/perf/processes.h"
#include "core/perf/records.h"

namespace telesym::profiler {

std::string ProcPath(pid_t pid, absl::string_view name);
std::string FirstLine(const std::string& path);
void ForEachLine(const std::string& path, absl::FunctionRef<void(absl::string_view)> visit);

// The numbers on one line of a process's status, such as "Uid".
std::vector<uint32_t> StatusNumbers(pid_t pid, absl::string_view field);

// In ascending order.
std::vector<pid_t> ListProcesses();
std::vector<pid_t> ListThreads(pid_t pid);
// Each of `pids` and of their descendants, once.
std::vector<pid_t> WithDescendants(std::vector<pid_t> pids);

// Visits all but the inaccessible mappings, in ascending order.
void ForEachMapping(pid_t pid, absl::FunctionRef<void(const perf::Mmap&)> visit);

// Tells `processes` of the threads and the code that `pids` have now.
void Scan(const std::vector<pid_t>& pids, perf::Processes& processes);

}  // namespace telesym::profiler
