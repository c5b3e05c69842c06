// Writes an index's frames into a profile's locations.
#pragma once

#include <cstdint>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "core/index/index.h"
#include "core/profile/function_table.h"

namespace telesym::profile {

// What one mapping's locations were given.
struct Resolution {
  uint32_t locations = 0;
  bool functions = false;
  bool filenames = false;
  bool line_numbers = false;
  bool inline_frames = false;
  bool from_exports = false;  // By a build that has only its exported names.

  // Sets the flags that are true, of a mapping in which `wanted` locations needed frames.
  void SetFlags(size_t wanted, pprof::Mapping& mapping) const;
};

class FrameWriter {
 public:
  struct Options {
    bool linkage_names_only;
    uint64_t max_bytes;  // Of memory, for all that is added.
  };

  FrameWriter(pprof::Profile& profile, const Options& options)
      : table_(profile), options_(options) {}

  // Makes room for the functions of this many locations, which is about one each.
  void Reserve(size_t locations) {
    table_.Reserve(locations);
    ids_.reserve(locations);
  }

  // Replaces the lines of `out` if `found` has frames. `index` must outlive the writer. Fails with
  // RESOURCE_EXHAUSTED past the limit.
  absl::Status Write(const Index& index, Location found, bool inferred, pprof::Location& out,
                     Resolution& resolution);

 private:
  uint64_t FunctionId(const Index& index, uint32_t function, uint32_t file, bool inferred);
  uint64_t bytes_added() const { return table_.bytes_added() + lines_ * sizeof(pprof::Line); }

  FunctionTable table_;
  const Options options_;
  uint64_t lines_ = 0;
  // pprof keeps the file with the function, so a function has a record for each file of its lines.
  absl::flat_hash_map<std::tuple<const Index*, uint32_t, uint32_t, bool>, uint64_t> ids_;
};

}  // namespace telesym::profile
