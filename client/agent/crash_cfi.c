#include "client/agent/crash_cfi.h"

#include "client/agent/crash_memory.h"

enum { kMaxEntrySize = 1 << 20, kMaxRemembered = 4, kBlockSize = 128 };

// Pointer encodings: a format in the low four bits, and what the value is relative to.
enum { kFormat = 0x0f, kSigned = 0x08, kSigned4 = 0x0b, kFromHere = 0x10, kFromIndex = 0x30 };

// DW_CFA_*. The last three have an operand in their low six bits.
enum {
  kNop = 0x00,
  kAdvance1 = 0x02,
  kAdvance2 = 0x03,
  kAdvance4 = 0x04,
  kOffsetExtended = 0x05,
  kRestoreExtended = 0x06,
  kUndefined = 0x07,
  kSameValue = 0x08,
  kRegister = 0x09,
  kRememberState = 0x0a,
  kRestoreState = 0x0b,
  kDefine = 0x0c,
  kDefineRegister = 0x0d,
  kDefineOffset = 0x0e,
  kDefineExpression = 0x0f,
  kExpression = 0x10,
  kOffsetExtendedSigned = 0x11,
  kDefineSigned = 0x12,
  kDefineOffsetSigned = 0x13,
  kValueExpression = 0x16,
  kNegateSignedState = 0x2d,
  kArgumentsSize = 0x2e,
  kAdvance = 0x40,
  kOffset = 0x80,
  kRestore = 0xc0,
};

// Once it has failed, it reads zeros.
typedef struct {
  uintptr_t at;
  uintptr_t end;
  bool failed;
  uintptr_t block_start;
  uint8_t block[kBlockSize];
} cursor;

typedef struct {
  uint64_t code_unit;
  uint64_t data_unit;
  uint64_t frame_pointer;
  uint64_t return_address;
  uint8_t encoding;
  bool has_data;
  uintptr_t location;
  telesym_cfi_row row;
  telesym_cfi_row initial;
  telesym_cfi_row remembered[kMaxRemembered];
  size_t depth;
} machine;

static uint8_t take_byte(cursor* in) {
  uintptr_t start = in->at - in->at % kBlockSize;
  if (in->at >= in->end || start == 0) in->failed = true;
  if (!in->failed && start != in->block_start) {
    in->failed = !telesym_crash_read(start, in->block, kBlockSize);
    in->block_start = start;
  }
  return in->failed ? 0 : in->block[in->at++ - start];
}

static uint64_t extend_sign(uint64_t value, unsigned bits) {
  return bits < 64 && (value >> (bits - 1) & 1) != 0 ? value | UINT64_MAX << bits : value;
}

static uint64_t take_fixed(cursor* in, unsigned size) {
  uint64_t value = 0;
  for (unsigned i = 0; i < size; ++i) value |= (uint64_t)take_byte(in) << 8 * i;
  return value;
}

static uint64_t take_leb(cursor* in, bool is_signed) {
  uint64_t value = 0;
  for (unsigned bits = 0; bits < 64; bits += 7) {
    uint8_t byte = take_byte(in);
    value |= (uint64_t)(byte & 0x7f) << bits;
    if (byte < 0x80) return is_signed ? extend_sign(value, bits + 7) : value;
  }
  in->failed = true;
  return 0;
}

static void skip_block(cursor* in) {
  uint64_t size = take_leb(in, false);
  if (in->failed || size > in->end - in->at) in->failed = true;
  if (!in->failed) in->at += size;
}

static uintptr_t take_pointer(cursor* in, uint8_t encoding) {
  static const uint8_t kSizes[8] = {sizeof(uintptr_t), 0, 2, 4, 8};
  uintptr_t here = in->at;
  unsigned size = kSizes[encoding & 7];
  if (size == 0 || (encoding & ~(kFormat | kFromHere)) != 0) in->failed = true;
  if (in->failed) return 0;
  uint64_t value = take_fixed(in, size);
  if ((encoding & kSigned) != 0) value = extend_sign(value, 8 * size);
  return (uintptr_t)value + ((encoding & kFromHere) != 0 ? here : 0);
}

// Goes to the CIE or FDE at `address`, and past its length.
static void enter(cursor* in, uintptr_t address) {
  in->at = address;
  in->end = UINTPTR_MAX;
  uint64_t size = take_fixed(in, 4);
  if (size > kMaxEntrySize) in->failed = true;
  in->end = in->at + size;
}

// The last FDE that starts at or before `pc`, or 0.
static uintptr_t search_index(cursor* in, uintptr_t index, uintptr_t pc) {
  in->at = index;
  in->end = UINTPTR_MAX;
  uint8_t version = take_byte(in);
  uint8_t section_encoding = take_byte(in);
  uint8_t count_encoding = take_byte(in);
  if (version != 1 || take_byte(in) != (kFromIndex | kSigned4)) return 0;
  take_pointer(in, section_encoding & kFormat);
  uintptr_t high = take_pointer(in, count_encoding);
  uintptr_t table = in->at;
  uintptr_t entry = 0;
  for (uintptr_t low = 0; low < high && !in->failed;) {
    uintptr_t middle = low + (high - low) / 2;
    in->at = table + 8 * middle;
    if (index + take_pointer(in, kSigned4) <= pc) {
      entry = index + take_pointer(in, kSigned4);
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return entry;
}

// Stops at the CIE's instructions.
static void read_common_entry(cursor* in, machine* state) {
  if (take_fixed(in, 4) != 0) in->failed = true;
  uint8_t version = take_byte(in);
  char letters[8] = {0};
  for (size_t i = 0; i < sizeof letters - 1; ++i) {
    letters[i] = (char)take_byte(in);
    if (letters[i] == '\0') break;
  }
  state->code_unit = take_leb(in, false);
  state->data_unit = take_leb(in, true);
  state->return_address = version == 1 ? take_byte(in) : take_leb(in, false);
  for (const char* letter = letters; *letter != '\0'; ++letter) {
    if (*letter == 'z') {
      state->has_data = true;
      take_leb(in, false);
    } else if (*letter == 'R') {
      state->encoding = take_byte(in);
    } else if (*letter == 'P') {
      take_pointer(in, take_byte(in) & kFormat);
    } else if (*letter == 'L') {
      take_byte(in);
    } else if (*letter != 'B' && *letter != 'G') {
      // Those two are arm64's second signing key and tagged stack. `S` is a signal's frame.
      in->failed = true;
    }
  }
}

static void set_rule(machine* state, uint64_t number, int kind, uint64_t offset) {
  telesym_cfi_rule rule = {kind, (int64_t)offset};
  if (number == state->frame_pointer) state->row.frame_pointer = rule;
  if (number == state->return_address) state->row.return_address = rule;
}

static void restore_rule(machine* state, uint64_t number) {
  if (number == state->frame_pointer) state->row.frame_pointer = state->initial.frame_pointer;
  if (number == state->return_address) state->row.return_address = state->initial.return_address;
}

// Runs an instruction whose first operand, `number`, is a register.
static void run_on_register(cursor* in, machine* state, uint8_t operation, uint64_t number) {
  switch (operation) {
    case kOffsetExtended:
    case kOffsetExtendedSigned:
      set_rule(state, number, kTelesymSaved,
               take_leb(in, operation == kOffsetExtendedSigned) * state->data_unit);
      break;
    case kRestoreExtended:
      restore_rule(state, number);
      break;
    case kUndefined:
    case kSameValue:
      set_rule(state, number, operation == kUndefined ? kTelesymUndefined : kTelesymUnchanged, 0);
      break;
    case kRegister:
      set_rule(state, number, kTelesymMoved, take_leb(in, false));
      break;
    case kExpression:
    case kValueExpression:
      set_rule(state, number, kTelesymUnknown, 0);
      skip_block(in);
      break;
    case kDefine:
      state->row.base = number;
      state->row.offset = (int64_t)take_leb(in, false);
      break;
    case kDefineSigned:
      state->row.base = number;
      state->row.offset = (int64_t)(take_leb(in, true) * state->data_unit);
      break;
    case kDefineRegister:
      state->row.base = number;
      break;
    default:
      in->failed = true;
  }
}

static void run_one(cursor* in, machine* state) {
  uint8_t byte = take_byte(in);
  uint8_t operand = byte & 0x3f;
  switch (byte >= kAdvance ? byte - operand : byte) {
    case kAdvance:
      state->location += operand * state->code_unit;
      break;
    case kAdvance1:
    case kAdvance2:
    case kAdvance4:
      state->location += take_fixed(in, 1U << (byte - kAdvance1)) * state->code_unit;
      break;
    case kOffset:
      run_on_register(in, state, kOffsetExtended, operand);
      break;
    case kRestore:
      restore_rule(state, operand);
      break;
    case kRememberState:
      in->failed = state->depth == kMaxRemembered;
      if (!in->failed) state->remembered[state->depth++] = state->row;
      break;
    case kRestoreState:
      in->failed = state->depth == 0;
      if (!in->failed) state->row = state->remembered[--state->depth];
      break;
    case kDefineOffset:
      state->row.offset = (int64_t)take_leb(in, false);
      break;
    case kDefineOffsetSigned:
      state->row.offset = (int64_t)(take_leb(in, true) * state->data_unit);
      break;
    case kDefineExpression:
      state->row.base = UINT64_MAX;
      skip_block(in);
      break;
    case kArgumentsSize:
      take_leb(in, false);
      break;
    case kNop:
    case kNegateSignedState:
      break;
    default:
      run_on_register(in, state, byte, take_leb(in, false));
  }
}

static void run(cursor* in, machine* state, uintptr_t pc) {
  while (!in->failed && in->at < in->end && state->location <= pc) run_one(in, state);
}

telesym_cfi_result telesym_cfi_find(uintptr_t index, uintptr_t pc, uint64_t frame_pointer,
                                    telesym_cfi_row* row) {
  cursor in = {0};
  uintptr_t entry = index != 0 ? search_index(&in, index, pc) : 0;
  if (entry == 0) return kTelesymCfiAbsent;

  // An FDE starts with the distance back to its CIE.
  machine state = {.frame_pointer = frame_pointer, .row.base = UINT64_MAX};
  enter(&in, entry);
  enter(&in, entry + 4 - take_fixed(&in, 4));
  read_common_entry(&in, &state);
  run(&in, &state, UINTPTR_MAX);
  state.initial = state.row;

  enter(&in, entry);
  take_fixed(&in, 4);
  state.location = take_pointer(&in, state.encoding);
  uintptr_t size = take_pointer(&in, state.encoding & kFormat);
  if (!in.failed && pc - state.location >= size) return kTelesymCfiAbsent;
  if (state.has_data) skip_block(&in);
  run(&in, &state, pc);
  *row = state.row;
  return in.failed ? kTelesymCfiUnusable : kTelesymCfiFound;
}
