// The constants of Gsym, version 1, the symbol format of LLVM's llvm-gsymutil.
//
//   header           magic, version, offset size, UUID size, base address, function count,
//                    the string table's offset and size, UUID
//   address offsets  each function's start less the base address, sorted
//   info offsets     u32: where in the file each function's record is
//   files            u32 count, then a directory and a base name for each; file 0 is none
//   strings          NUL-terminated, named by u32 offsets; offset 0 is none
//   records          u32 size, name, then (u32 type, u32 length, data) up to kEndOfList
//
// Tables and records are aligned to 4 bytes, and numbers are in the byte order of the magic.
#pragma once

#include <cstddef>
#include <cstdint>

namespace telesym::gsym {

inline constexpr uint32_t kMagic = 0x4753594d;  // "GSYM"
inline constexpr uint16_t kVersion = 1;
inline constexpr size_t kHeaderSize = 48;
inline constexpr size_t kMaxUuidSize = 20;

enum InfoType : uint32_t {
  kEndOfList = 0,
  // The least and greatest line step of a special opcode, the first line, then opcodes. The first
  // row starts from the function's address and file 1.
  kLineTable = 1,
  // A tree of calls, whose root is the function. A call is a count and that many ranges (offset
  // from its caller's first range, size), whether it has callees, its name, the file and line that
  // it was called from, and its callees, ended by a count of 0.
  kInlineInfo = 2,
  // A u32 count, then for each other function on the same range a u32 length and a record.
  kMergedFunctions = 3,
};

// kAdvanceAddress and the special opcodes add a row.
enum LineOpcode : uint8_t {
  kEndSequence = 0,
  kSetFile = 1,
  kAdvanceAddress = 2,
  kAdvanceLine = 3,
  kFirstSpecial = 4,
};

}  // namespace telesym::gsym
