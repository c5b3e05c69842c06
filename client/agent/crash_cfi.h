// Reads from a loaded module's .eh_frame where a function keeps its caller's frame pointer and
// return address. A frame pointer alone cannot tell whether the function has set it up: leaves,
// prologues and much of libc have not. Async-signal-safe, and for little-endian 64-bit code.

#ifndef CLIENT_AGENT_CRASH_CFI_H_
#define CLIENT_AGENT_CRASH_CFI_H_

#include <stdint.h>

typedef struct {
  enum {
    kTelesymUnchanged,
    // At `offset` from the canonical frame address.
    kTelesymSaved,
    // In the register whose number is `offset`.
    kTelesymMoved,
    // Of a return address: there is no caller.
    kTelesymUndefined,
    kTelesymUnknown,
  } kind;
  int64_t offset;
} telesym_cfi_rule;

typedef struct {
  // The canonical frame address, which is the caller's stack pointer, is a register plus an offset.
  // Registers have DWARF's numbers, and UINT64_MAX stands for an expression.
  uint64_t base;
  int64_t offset;
  telesym_cfi_rule frame_pointer;
  telesym_cfi_rule return_address;
} telesym_cfi_row;

typedef enum { kTelesymCfiFound, kTelesymCfiAbsent, kTelesymCfiUnusable } telesym_cfi_result;

// `index` is the address of .eh_frame_hdr, or 0. `frame_pointer` is that register's number.
telesym_cfi_result telesym_cfi_find(uintptr_t index, uintptr_t pc, uint64_t frame_pointer,
                                    telesym_cfi_row* row);

#endif  // CLIENT_AGENT_CRASH_CFI_H_
