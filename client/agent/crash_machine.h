// What the crash handler knows of the processor that it runs on.

#ifndef CLIENT_AGENT_CRASH_MACHINE_H_
#define CLIENT_AGENT_CRASH_MACHINE_H_

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "client/agent/crash_code.h"

typedef struct {
  // As tombstones spell it.
  const char* name;
  bool has_pc;
  bool can_walk;
  // A call leaves its return address in a register, and not on the stack.
  bool has_link_register;
  // DWARF's numbers.
  uint8_t frame_pointer;
  uint8_t stack_pointer;
} telesym_machine;

extern const telesym_machine telesym_this_machine;

// A register that is not known is 0.
typedef struct {
  uintptr_t pc;
  uintptr_t sp;
  uintptr_t fp;
  uintptr_t link;
} telesym_registers;

telesym_registers telesym_machine_registers(const siginfo_t* signal, const void* context);

// Any general register by DWARF's number, or 0.
uintptr_t telesym_machine_register(const void* context, uint64_t number);

// A pointer without the tag in its top byte, and a return address without its signature too.
uintptr_t telesym_machine_untag(uintptr_t pointer);
uintptr_t telesym_machine_unsign(uintptr_t return_address);

// Whether a call instruction ends at `address`, in `code`.
bool telesym_machine_follows_call(const telesym_crash_code* code, uintptr_t address);

#endif  // CLIENT_AGENT_CRASH_MACHINE_H_
