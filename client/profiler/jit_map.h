// The names that a JIT compiler gives its code, in /tmp/perf-PID.map: "START SIZE NAME" a line.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "core/base/file.h"
#include "core/base/line_decoder.h"
#include "core/perf/range_map.h"

namespace telesym::profiler {

class JitMap {
 public:
  // Looks where the process sees that path, under the PID that it knows itself by. The file may
  // appear later, even as the process ends. `memory` counts the bytes that all maps hold.
  JitMap(pid_t pid, pid_t task, absl::Time started, size_t& memory);

  // Reads what has been added. A last line with no end counts only if the process has `ended`.
  // An error is a warning about the file.
  absl::Status Update(bool ended);

  // The latest name for the code at `address`, or null. It lasts until the next update.
  const std::string* Find(uint64_t address) const;

 private:
  class Name;

  // What has been made of the file so far.
  struct Contents {
    LineDecoder decoder;
    uint64_t size = 0;
    // The last bytes read, to tell an addition from a new file.
    std::string tail;
    uint64_t lines = 0;
    perf::RangeMap<std::shared_ptr<const Name>> names;
  };

  absl::StatusOr<std::optional<File>> Open() const;
  absl::Status Read(const File& file, bool ended);
  absl::Status Add(const std::vector<std::string>& lines);
  absl::Status GiveUp(absl::string_view cause);

  File folder_;
  std::string file_name_;
  uid_t owner_;
  absl::Time started_;
  size_t& memory_;
  Contents contents_;
  bool given_up_ = false;
};

}  // namespace telesym::profiler
