// The branches of arm64, ARM and Thumb. Their code is little-endian even where data is not.

#include "core/base/byte_reader.h"
#include "core/identify/branches.h"

namespace telesym::identify {
namespace {

using enum BranchSink::Kind;

constexpr uint32_t kSp = 13;
constexpr uint32_t kLr = 14;
constexpr uint32_t kAlways = 14;  // As a condition.

// The low `width` bits of `value`, as a signed number.
int64_t Signed(uint32_t value, int width) {
  return static_cast<int32_t>(value << (32 - width)) >> (32 - width);
}

// 0 past either end.
uint32_t WordAt(Bytes code, uint64_t offset) {
  return ByteReader(Slice(code, offset, 4).value_or(Bytes())).U32();
}

void ScanArmWord(uint32_t word, uint32_t previous, uint64_t at, BranchSink& sink) {
  constexpr uint32_t kMovLrPc = 0xe1a0e00f;
  constexpr uint32_t kMovPcLr = 0xe1a0f00e;
  const uint32_t condition = word >> 28;
  const uint64_t target = at + 8 + Signed(word, 24) * 4;
  if ((word & 0x0e000000) == 0x0a000000) {
    const uint32_t link = word >> 24 & 1;
    if (condition == 15) return sink.AddBranch(kCall, at + 4, target + uint64_t{link} * 2);  // BLX
    return sink.AddBranch(link != 0 ? kCall : kJump, at + 4, target);
  }
  if ((word & 0x0ffffff0) == 0x012fff30) return sink.AddBranch(kCall, at + 4, std::nullopt);
  const bool bx = (word & 0x0ffffff0) == 0x012fff10;
  const bool loads_pc = (word & 0xfc50f000) == 0xe410f000 && (word >> 16 & 15) != kSp;
  const bool computes_pc = (word & 0xfc00f000) == 0xe000f000 && word != kMovPcLr;
  if (bx ? (word & 15) != kLr : loads_pc || computes_pc) {
    // Before ARMv5, this was how to call through a pointer.
    sink.AddBranch(previous == kMovLrPc ? kCall : kJump, at + 4, std::nullopt);
  }
}

// The distance of a BL, BLX or B.W.
int64_t LongThumbDistance(uint32_t first, uint32_t second) {
  const uint32_t sign = first >> 10 & 1;
  const uint32_t i1 = (second >> 13 ^ sign ^ 1) & 1;
  const uint32_t i2 = (second >> 11 ^ sign ^ 1) & 1;
  return Signed(sign << 23 | i1 << 22 | i2 << 21 | (first & 0x3ff) << 11 | (second & 0x7ff), 24) *
         2;
}

void ScanThumbCall(uint32_t first, uint32_t second, uint64_t at, BranchSink& sink) {
  if ((first & 0xff87) == 0x4780) return sink.AddBranch(kCall, at + 2, std::nullopt);
  if ((first & 0xf800) != 0xf000) return;
  const uint64_t next = at + 4;
  if ((second & 0xd000) == 0xd000) {
    sink.AddBranch(kCall, next, next + LongThumbDistance(first, second));
  } else if ((second & 0xd001) == 0xc000) {
    sink.AddBranch(kCall, next, (next & ~uint64_t{3}) + LongThumbDistance(first, second));
  }
}

void ScanThumbJump(uint32_t first, uint32_t second, uint64_t at, BranchSink& sink) {
  const uint64_t pc = at + 4;
  const bool long_branch = (first & 0xf800) == 0xf000;
  if ((first & 0xf800) == 0xe000) {
    sink.AddBranch(kJump, at + 2, pc + Signed(first, 11) * 2);
  } else if ((first & 0xf000) == 0xd000 && (first >> 8 & 15) < kAlways) {
    sink.AddBranch(kJump, at + 2, pc + Signed(first, 8) * 2);
  } else if (long_branch && (second & 0xd000) == 0x9000) {
    sink.AddBranch(kJump, at + 4, pc + LongThumbDistance(first, second));
  } else if (long_branch && (second & 0xd000) == 0x8000 && (first >> 6 & 15) < kAlways) {
    const uint32_t distance = (first >> 10 & 1) << 19 | (second >> 11 & 1) << 18 |
                              (second >> 13 & 1) << 17 | (first & 0x3f) << 11 | (second & 0x7ff);
    sink.AddBranch(kJump, at + 4, pc + Signed(distance, 20) * 2);
  } else if ((first & 0xff87) == 0x4700 || (first & 0xfd87) == 0x4487) {  // BX; ADD or MOV to pc.
    if ((first >> 3 & 15) != kLr) sink.AddBranch(kJump, at + 2, std::nullopt);
  } else if ((first & 0xff70) == 0xf850 && second >> 12 == 15 && (first & 15) != kSp) {  // LDR pc.
    sink.AddBranch(kJump, at + 4, std::nullopt);
  }
}

// Most ARM instructions start with the condition "always", and read as Thumb they would be jumps.
bool LooksLikeArm(Bytes code, uint64_t word) {
  int count = 0;
  for (const int distance : {-8, -4, 4, 8}) {
    count += WordAt(code, word + distance) >> 28 == kAlways ? 1 : 0;
  }
  return count >= 3;
}

}  // namespace

void ScanArm64(Bytes code, uint64_t address, BranchSink& sink) {
  for (uint64_t offset = -address & 3; offset + 4 <= code.size(); offset += 4) {
    const uint32_t word = WordAt(code, offset);
    const uint64_t at = address + offset;
    if ((word & 0x7c000000) == 0x14000000) {  // B and BL.
      // A distance of 0 is left for the loader to fill in, as in a kernel module.
      const int64_t distance = Signed(word, 26) * 4;
      sink.AddBranch(word >> 31 != 0 ? kCall : kJump, at + 4,
                     distance != 0 ? std::optional(at + distance) : std::nullopt);
    } else if ((word & 0xfedff000) == 0xd61f0000) {  // BR and BLR, with or without authentication.
      sink.AddBranch((word >> 21 & 1) != 0 ? kCall : kJump, at + 4, std::nullopt);
    } else if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) {  // B.cond, CBZ and CBNZ.
      sink.AddBranch(kJump, at + 4, at + Signed(word >> 5, 19) * 4);
    } else if ((word & 0x7e000000) == 0x36000000) {  // TBZ and TBNZ.
      sink.AddBranch(kJump, at + 4, at + Signed(word >> 5, 14) * 4);
    }
  }
}

void ScanArm(Bytes code, uint64_t address, BranchSink& sink) {
  bool second_half = false;
  for (uint64_t offset = address & 1; offset + 2 <= code.size(); offset += 2) {
    const uint64_t at = address + offset;
    if (at % 4 == 0) ScanArmWord(WordAt(code, offset), WordAt(code, offset - 4), at, sink);
    ByteReader halves(code.subspan(offset));
    const uint32_t first = halves.U16();
    const uint32_t second = halves.U16();
    // Data can put the sweep out of step for a moment, which must never lose a call.
    ScanThumbCall(first, second, at, sink);
    if (!second_half && !LooksLikeArm(code, offset - at % 4))
      ScanThumbJump(first, second, at, sink);
    second_half = !second_half && first >= 0xe800;
  }
}

}  // namespace telesym::identify
