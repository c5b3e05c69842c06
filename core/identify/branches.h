// Finds the calls and jumps in machine code, by their fixed encodings.
#pragma once

#include <cstdint>
#include <optional>

#include "core/base/bytes.h"

namespace telesym::identify {

class BranchSink {
 public:
  enum class Kind : uint8_t { kCall, kJump };

  // `end` is the address after the instruction. An indirect branch has no target. Returns are not
  // reported.
  virtual void AddBranch(Kind kind, uint64_t end, std::optional<uint64_t> target) = 0;
  // Only for x86.
  virtual void AddInstruction(uint64_t start) = 0;

 protected:
  ~BranchSink() = default;
};

// Each takes the bytes `code`, which lie at `address`.

// Decodes from the first byte on. After data it falls back into step within a few instructions.
void ScanX86(Bytes code, uint64_t address, bool is_64_bit, BranchSink& sink);
void ScanArm64(Bytes code, uint64_t address, BranchSink& sink);
// A stripped file does not say what is ARM, Thumb or data, so this reads everything both ways. It
// misses no call, and finds some that are none.
void ScanArm(Bytes code, uint64_t address, BranchSink& sink);

}  // namespace telesym::identify
