// What the votes need of a binary's code: its calls and jumps, where its instructions start, and
// hashes of its bytes. A worker writes it (scanner.h), and the daemon reads it in place.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "core/base/address.h"
#include "core/base/architecture.h"
#include "core/base/bytes.h"

namespace telesym::identify {

// The header, then its counts of Range, of Branch for calls and of Branch for jumps. Three tables
// follow, each with an entry for every kBlockSize positions: uint16_t hashes, the bits of the last
// bytes of calls, and, for x86, the bits of the first bytes of instructions.
//
// Positions number the code's bytes with the gaps between its ranges left out.
namespace code_format {

inline constexpr uint32_t kBlockSize = 8;
// The target of a branch through a register or memory.
inline constexpr uint32_t kIndirect = 0xffffffff;

struct Header {
  uint64_t linked_at;  // The address of the lowest load segment.
  uint32_t architecture;
  uint32_t range_count;
  uint32_t call_count;
  uint32_t jump_count;
  uint32_t block_count;
  uint32_t padding;
};

// By address. `position` and `start` are congruent modulo kBlockSize.
struct Range {
  uint64_t start;
  uint32_t size;
  uint32_t position;
};

// By position, which is that of the instruction's last byte. ARM code is read in both of its
// instruction sets, so two may share one.
struct Branch {
  uint32_t position;
  uint32_t target;
};

inline uint16_t HashOfBlock(uint64_t bytes) {
  return (bytes ^ bytes >> 29) * 0x9e3779b97f4a7c15 >> 48;
}

constexpr bool HasInstructionStarts(Architecture architecture) {
  return architecture == Architecture::kX86 || architecture == Architecture::kX86_64;
}

std::optional<uint32_t> PositionOf(std::span<const Range> ranges, uint64_t address);

}  // namespace code_format

// Whether there is a scanner for the architecture.
constexpr bool CanMapCode(Architecture architecture) {
  return code_format::HasInstructionStarts(architecture) || architecture == Architecture::kArm ||
         architecture == Architecture::kArm64;
}

// A view of untrusted bytes. Forged ones give wrong votes, and never a stray read.
class CodeMap {
 public:
  using Branch = code_format::Branch;

  // Nothing unless `bytes`, which are aligned to 8, are a whole map.
  static std::optional<CodeMap> Open(Bytes bytes);

  Architecture architecture() const { return static_cast<Architecture>(header_.architecture); }
  uint64_t linked_at() const { return header_.linked_at; }
  std::span<const code_format::Range> ranges() const { return ranges_; }
  uint64_t size() const { return uint64_t{header_.block_count} * code_format::kBlockSize; }
  size_t call_count() const { return calls_.size(); }

  std::optional<uint32_t> PositionOf(uint64_t address) const {
    return code_format::PositionOf(ranges_, address);
  }
  // Nothing for an indirect branch.
  std::optional<uint64_t> TargetOf(Branch branch) const;

  bool EndsCall(uint64_t position) const { return BitAt(call_ends_, position); }
  // Only for x86.
  bool StartsInstruction(uint64_t position) const { return BitAt(starts_, position); }

  // Those that end in `range`, which must start in the code.
  std::span<const Branch> CallsIn(AddressRange range) const { return Within(calls_, range); }
  std::span<const Branch> JumpsIn(AddressRange range) const { return Within(jumps_, range); }

  // Whether the kBlockSize bytes at `address` are these. Nothing unless they are an aligned block
  // of the code.
  std::optional<bool> BlockIs(uint64_t address, uint64_t bytes) const;

 private:
  static bool BitAt(Bytes bits, uint64_t position) {
    return position / 8 < bits.size() && (bits[position / 8] >> position % 8 & 1) != 0;
  }
  std::span<const Branch> Within(std::span<const Branch> branches, AddressRange range) const;

  code_format::Header header_ = {};
  std::span<const code_format::Range> ranges_;
  std::span<const Branch> calls_;
  std::span<const Branch> jumps_;
  std::span<const uint16_t> hashes_;
  Bytes call_ends_;
  Bytes starts_;
};

}  // namespace telesym::identify
