// Finds the units of .debug_info, in order.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "core/dwarf/form.h"
#include "core/dwarf/sections.h"

namespace telesym::dwarf {

struct UnitHeader {
  uint64_t offset = 0;
  uint64_t first_die = 0;
  uint64_t end = 0;
  uint64_t abbreviations_offset = 0;
  uint64_t id = 0;  // From DWARF 5 on, of a skeleton, a split unit or a type unit.
  Encoding encoding;
  uint8_t type = 0;  // DW_UT_*; DW_UT_compile before DWARF 5.
};

class UnitWalker {
 public:
  explicit UnitWalker(const Sections& sections)
      : reader_(sections.ReaderAt(sections.info, 0)), stream_(sections.info_stream) {}

  // The next unit, all of whose bytes can then be read.
  std::optional<UnitHeader> Next();
  // Not OK if damage hides the units after the last one found.
  const absl::Status& status() const { return status_; }

 private:
  bool Reach(uint64_t offset);

  ByteReader reader_;
  InfoStream* stream_;
  absl::Status status_;
};

}  // namespace telesym::dwarf
