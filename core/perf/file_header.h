// All of a perf.data file but its records: its events, and the sections after the data.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/perf/records.h"

namespace telesym::perf {

struct Event {
  Layout layout;
  // As `perf record -e` spells it.
  std::string name;
  // Whether it counts nanoseconds of CPU time.
  bool is_clock = false;
  // 0 if perf asked for a frequency.
  uint64_t fixed_period = 0;
};

struct FileHeader {
  // At least one.
  std::vector<Event> events;
  // From the ID in a record to an index into `events`.
  absl::flat_hash_map<uint64_t, size_t> event_by_id;
  // As much of the records as the file holds, and where they start.
  Bytes data;
  uint64_t data_offset = 0;
  // The file ends early, or perf never finished it.
  bool truncated = false;
  // By path, or kKernelPath. Empty for a path that is listed with several.
  absl::flat_hash_map<std::string, std::string> build_ids;
  bool arm = false;
};

// Refuses the variants that cannot be read.
absl::StatusOr<FileHeader> ReadFileHeader(Bytes file);

// The error for a file that holds `what`, which `flag` of perf record asks for.
absl::Status Unsupported(absl::string_view what, absl::string_view flag);

}  // namespace telesym::perf
