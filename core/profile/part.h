// Symbolizing a profile that is too large for one request, a part at a time.
#pragma once

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "core/profile/function_table.h"

namespace telesym::profile {

// The positions of the locations in mappings that need frames, those of one file together.
std::vector<int> LocationsByFile(const pprof::Profile& whole);

// Cuts parts from one checked profile, and takes their frames back into it.
class Parts {
 public:
  explicit Parts(pprof::Profile& whole);

  // A profile of just these locations and their mappings. With `with_calls`, it has a sample for
  // each of them that is in a mapping with no build ID and is a caller: the evidence of its build.
  pprof::Profile Cut(std::span<const int> locations, bool with_calls) const;

  // `part` is a checked profile that Cut gave, since symbolized.
  absl::Status Merge(const pprof::Profile& part);

 private:
  void AddCalls(std::span<const int> locations, pprof::Profile& part) const;

  pprof::Profile& whole_;
  // With their flags as they were, since the daemon infers nothing for a mapping that has one.
  const google::protobuf::RepeatedPtrField<pprof::Mapping> original_mappings_;
  const IdTable mappings_;
  const IdTable locations_;
  const std::vector<int> callees_;
  FunctionTable functions_;
};

}  // namespace telesym::profile
