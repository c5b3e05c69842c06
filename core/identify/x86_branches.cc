// x86 instructions vary in length, so finding the branches takes the length of every one.

#include "core/base/byte_reader.h"
#include "core/identify/branches.h"

namespace telesym::identify {
namespace {

// What follows each opcode, sixteen to a row as in the processor manuals' opcode maps:
//
//   .  nothing         m  ModRM          p  it is a prefix
//   b  1 byte          B  ModRM, then b  2  the two-byte map
//   z  2 or 4 bytes    Z  ModRM, then z  8  an opcode, then m
//   w  2 bytes         v  z, or 8 bytes  A  an opcode, then B
//   e  3 bytes         f  a far pointer  a  an address
//   j  a short jump    J  a near jump    c  a near call
//   g  ModRM, and for TEST an immediate  x  ModRM, which may make it a branch
//   V  a VEX, EVEX or XOP prefix, or else m
constexpr absl::string_view kOneByteMap =
    "mmmmbz..mmmmbz.2"
    "mmmmbz..mmmmbz.."
    "mmmmbzp.mmmmbzp."
    "mmmmbzp.mmmmbzp."
    "................"
    "................"
    "..VmppppzZbB...."
    "jjjjjjjjjjjjjjjj"
    "BZBBmmmmmmmmmmmV"
    "..........f....."
    "aaaa....bz......"
    "bbbbbbbbvvvvvvvv"
    "BBw.VVBZe.w..b.."
    "mmmmbb..mmmmmmmm"
    "jjjjbbbbcJfj...."
    "p.pp..gg......mx";
constexpr absl::string_view kTwoByteMap =
    "mmmm.........m.B"
    "mmmmmmmmmmmmmmmm"
    "mmmm....mmmmmmmm"
    "........8.A....."
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "BBBBmmm.mmmmmmmm"
    "JJJJJJJJJJJJJJJJ"
    "mmmmmmmmmmmmmmmm"
    "...mBmmm...mBmmm"
    "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm";
static_assert(kOneByteMap.size() == 256 && kTwoByteMap.size() == 256);

// Reads one instruction.
class Decoder {
 public:
  Decoder(ByteReader& code, uint64_t origin, bool is_64_bit, BranchSink& sink)
      : code_(code), origin_(origin), is_64_bit_(is_64_bit), sink_(sink) {}

  void Decode() {
    const uint8_t opcode = ReadPrefixes();
    char form = kOneByteMap[opcode];
    if (form == '2') form = kTwoByteMap[code_.U8()];
    if (form == 'V') form = ReadVectorOpcode(opcode);
    if (form == '8' || form == 'A') {
      code_.Skip(1);
      form = form == '8' ? 'm' : 'B';
    }
    switch (form) {
      case 'j':
        return Branch(BranchSink::Kind::kJump, static_cast<int8_t>(code_.U8()));
      case 'J':
        return Branch(BranchSink::Kind::kJump, static_cast<int32_t>(code_.U32()));
      case 'c':
        return Branch(BranchSink::Kind::kCall, static_cast<int32_t>(code_.U32()));
      case 'x':
        if (const int group = ReadModRm(); group >= 2 && group <= 5) {
          Branch(group <= 3 ? BranchSink::Kind::kCall : BranchSink::Kind::kJump, std::nullopt);
        }
        return;
      case 'g':
        if (ReadModRm() <= 1) code_.Skip(ImmediateSize(opcode == 0xf6 ? 'b' : 'z'));
        return;
      case 'm':
      case 'B':
      case 'Z':
        ReadModRm();
        [[fallthrough]];
      default:
        code_.Skip(ImmediateSize(form));
    }
  }

 private:
  // Returns the first byte that is none.
  uint8_t ReadPrefixes() {
    while (true) {
      const uint8_t byte = code_.U8();
      const bool rex = is_64_bit_ && (byte & 0xf0) == 0x40;
      if (!rex && kOneByteMap[byte] != 'p') return byte;
      wide_ = rex && (byte & 8) != 0;
      narrow_operand_ |= byte == 0x66;
      narrow_address_ |= byte == 0x67;
    }
  }

  // Returns the form of the opcode after the prefix that `first` may start.
  char ReadVectorOpcode(uint8_t first) {
    const uint8_t second = ByteReader(code_).U8();
    // The bytes are also POP and, in 32-bit code, BOUND, LES and LDS.
    if (first == 0x8f ? (second & 0x1f) < 8 : !is_64_bit_ && second < 0xc0) return 'm';
    int map = second & (first == 0x62 ? 7 : 0x1f);
    if (first == 0xc5) {
      map = 1;
    } else {
      code_.Skip(first == 0x62 ? 2 : 1);
    }
    code_.Skip(1);
    const char legacy = kTwoByteMap[code_.U8()];
    if (map == 1 && (legacy == '.' || legacy == 'B')) return legacy;
    if (map == 10) return 'Z';
    return map == 3 || map == 8 ? 'B' : 'm';
  }

  // Steps over the memory operand too, and returns the field that extends the opcode.
  int ReadModRm() {
    const uint8_t byte = code_.U8();
    const int mode = byte >> 6;
    int base = byte & 7;
    if (!is_64_bit_ && narrow_address_) {
      code_.Skip(mode == 0 && base == 6 ? 2 : mode % 3);
    } else if (mode != 3) {
      if (base == 4) base = code_.U8() & 7;
      code_.Skip(mode == 2 || (mode == 0 && base == 5) ? 4 : mode);
    }
    return byte >> 3 & 7;
  }

  int ImmediateSize(char form) const {
    const int operand = narrow_operand_ && !wide_ ? 2 : 4;
    switch (form) {
      case 'b':
      case 'B':
        return 1;
      case 'w':
        return 2;
      case 'e':
        return 3;
      case 'z':
      case 'Z':
        return operand;
      case 'v':
        return wide_ ? 8 : operand;
      case 'f':
        return operand + 2;
      case 'a':
        return (is_64_bit_ ? 8 : 4) >> (narrow_address_ ? 1 : 0);
      default:
        return 0;
    }
  }

  void Branch(BranchSink::Kind kind, std::optional<int64_t> distance) {
    if (!code_.ok()) return;
    const uint64_t end = origin_ + code_.offset();
    // A distance of 0 is left for the loader to fill in, as in a kernel module.
    sink_.AddBranch(kind, end,
                    distance && *distance != 0 ? std::optional(end + *distance) : std::nullopt);
  }

  ByteReader& code_;
  const uint64_t origin_;
  const bool is_64_bit_;
  BranchSink& sink_;
  bool wide_ = false;
  bool narrow_operand_ = false;
  bool narrow_address_ = false;
};

}  // namespace

void ScanX86(Bytes code, uint64_t address, bool is_64_bit, BranchSink& sink) {
  for (ByteReader reader(code); !reader.AtEnd();) {
    sink.AddInstruction(address + reader.offset());
    Decoder(reader, address, is_64_bit, sink).Decode();
  }
}

}  // namespace telesym::identify
