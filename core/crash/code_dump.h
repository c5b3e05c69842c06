// Reads the code that a tombstone shows around a thread's pc.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "core/crash/report.h"

namespace telesym::crash {

// Whether a dump of this register shows code. ARM's `ip` is another register.
bool IsPcRegister(absl::string_view name);

// Adds the `bytes` at `address` to `thread.code`, if they are near `pc` and after those it has.
void AddCode(uint64_t pc, uint64_t address, absl::string_view bytes, Thread& thread);

// Follows one thread of a text tombstone: its registers, its frames, then its blocks of memory.
class CodeDumpReader {
 public:
  // Takes a line that is no frame. Returns whether it was a row of the code.
  bool Read(absl::string_view message, Thread& thread);

 private:
  bool ReadRow(absl::string_view message, Thread& thread) const;

  std::optional<uint64_t> pc_;
  // Of the pc, and so of every address and word.
  size_t digits_ = 0;
  bool in_block_ = false;
};

}  // namespace telesym::crash
