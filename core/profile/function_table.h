// The functions of a profile: which locations have them, and adding more.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "core/profile/id_table.h"
#include "core/profile/pprof.pb.h"

namespace telesym::profile {

// Ends the name of a function from a build that was inferred. pprof has no field to say so in, and
// a name shows in every viewer.
inline constexpr absl::string_view kInferredSuffix = " [inferred]";

// The locations of one mapping.
struct MappingWork {
  std::vector<int> unresolved;  // The positions of those that need frames.
  uint32_t kept = 0;            // How many have them.
};

// One for each mapping of a checked profile, then one for the locations that are in none.
std::vector<MappingWork> FindWork(const pprof::Profile& profile);

// Adds each string and function to a checked profile once.
class FunctionTable {
 public:
  // Nothing else may add strings or functions to `profile` while this is in use.
  explicit FunctionTable(pprof::Profile& profile);

  // Makes room for this many more functions, since growing hashes every name again.
  void Reserve(size_t functions) {
    strings_.reserve(strings_.size() + 2 * functions);
    functions_.reserve(functions);
  }

  // The string's number.
  int64_t AddString(absl::string_view text);
  // The function's ID. The first three are string numbers.
  uint64_t AddFunction(int64_t name, int64_t system_name, int64_t filename, int64_t start_line);

  // It bounds both the memory and the time that the additions took, so a repeated string counts.
  uint64_t bytes_added() const { return bytes_added_; }

 private:
  pprof::Profile& profile_;
  const IdTable taken_;
  uint64_t last_id_ = 0;
  uint64_t bytes_added_ = 0;
  absl::flat_hash_map<absl::string_view, int64_t> strings_;  // The profile owns the text.
  absl::flat_hash_map<std::array<int64_t, 4>, uint64_t> functions_;
};

}  // namespace telesym::profile
