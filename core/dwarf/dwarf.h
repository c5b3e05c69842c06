// Reads DWARF 2 to 5 into an index, one unit at a time.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/address.h"
#include "core/base/architecture.h"
#include "core/dwarf/sections.h"
#include "core/dwarf/split_file.h"
#include "core/index/builder.h"

namespace telesym::dwarf {

// The other files that a file's DWARF refers to. What is missing is left out, with no warning.
struct Supplements {
  std::optional<Sections> dwz;
  // The file names a dwz file that is not at hand, so references into it are no damage.
  bool dwz_is_missing = false;
  // The file that holds the split unit with this ID, or null. It is used only until the next call.
  std::function<absl::StatusOr<SplitFile*>(uint64_t id)> find_split_file;
};

// False if .debug_abbrev alone shows that no unit needs another, so that .debug_info may be a
// stream.
bool MayReferAcrossUnits(Bytes abbrev);

// Adds the functions, inlined calls and lines that lie in `code`. Returns a sentence for each kind
// of damage. The result is the same for any number of threads.
std::vector<std::string> AddDwarf(const Sections& sections, const Supplements& supplements,
                                  const AddressSet& code, Architecture architecture,
                                  IndexBuilder& builder, int threads);

}  // namespace telesym::dwarf
