#define _GNU_SOURCE

#include "client/agent/crash_machine.h"

#include <sys/ucontext.h>

#include "client/agent/crash_memory.h"

#if defined(__x86_64__) && defined(__LP64__)

const telesym_machine telesym_this_machine = {
    .name = "x86_64", .has_pc = true, .can_walk = true, .frame_pointer = 6, .stack_pointer = 7};

telesym_registers telesym_machine_registers(const siginfo_t* signal, const void* context) {
  const greg_t* all = ((const ucontext_t*)context)->uc_mcontext.gregs;
  // int3 stops after itself, which may be on another line or in another function.
  bool trapped = signal->si_signo == SIGTRAP && signal->si_code == SI_KERNEL;
  return (telesym_registers){.pc = all[REG_RIP] - trapped, .sp = all[REG_RSP], .fp = all[REG_RBP]};
}

uintptr_t telesym_machine_register(const void* context, uint64_t number) {
  static const uint8_t kPlaces[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                    REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                    REG_R12, REG_R13, REG_R14, REG_R15};
  const greg_t* all = ((const ucontext_t*)context)->uc_mcontext.gregs;
  return number < sizeof kPlaces ? all[kPlaces[number]] : 0;
}

// The size of `FF /2`, the indirect call, from its ModR/M byte and the one after; 0 if it is none.
static size_t indirect_call_size(uint8_t operand, uint8_t index) {
  int mode = operand >> 6;
  int base = operand & 7;
  if ((operand >> 3 & 7) != 2) return 0;
  if (mode == 3) return 2;
  size_t size = base == 4 ? 3 : 2;
  if (mode == 1) return size + 1;
  return mode == 2 || (base == 4 ? index & 7 : base) == 5 ? size + 4 : size;
}

bool telesym_machine_follows_call(const telesym_crash_code* code, uintptr_t address) {
  enum { kLongest = 7, kDirectSize = 5 };
  uint8_t bytes[kLongest + 1] = {0};
  const uint8_t* end = bytes + kLongest;
  size_t count = address - code->start < kLongest ? address - code->start : kLongest;
  if (!telesym_crash_read(address - count, bytes + kLongest - count, count)) return !code->readable;
  for (size_t size = 2; size <= kLongest; ++size) {
    const uint8_t* start = end - size;
    if (start[0] == 0xff && indirect_call_size(start[1], start[2]) == size) return true;
  }
  return end[-kDirectSize] == 0xe8;
}

#elif defined(__aarch64__) && defined(__LP64__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__

#define TELESYM_HAS_TAGS

const telesym_machine telesym_this_machine = {.name = "arm64",
                                              .has_pc = true,
                                              .can_walk = true,
                                              .has_link_register = true,
                                              .frame_pointer = 29,
                                              .stack_pointer = 31};

telesym_registers telesym_machine_registers(const siginfo_t* signal, const void* context) {
  (void)signal;
  const mcontext_t* all = &((const ucontext_t*)context)->uc_mcontext;
  return (telesym_registers){all->pc, all->sp, all->regs[29], all->regs[30]};
}

uintptr_t telesym_machine_register(const void* context, uint64_t number) {
  return number <= 30 ? ((const ucontext_t*)context)->uc_mcontext.regs[number] : 0;
}

uintptr_t telesym_machine_untag(uintptr_t pointer) { return pointer << 8 >> 8; }

uintptr_t telesym_machine_unsign(uintptr_t return_address) {
  // XPACLRI knows how many bits a signature has, and does nothing on a processor that cannot sign.
  register uintptr_t link __asm__("x30") = return_address;
  __asm__("hint #7" : "+r"(link));
  return telesym_machine_untag(link);
}

bool telesym_machine_follows_call(const telesym_crash_code* code, uintptr_t address) {
  uint32_t word;
  if (address % 4 != 0) return false;
  // Android 10 maps its own libraries execute-only.
  if (!telesym_crash_read(address - 4, &word, 4)) return !code->readable;
  // BL, or BLR with or without authentication.
  return (word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000;
}

#else

// These have no frame record that compilers agree on, or none that is tested here.
#if defined(__arm__)
#define TELESYM_MACHINE .name = "arm", .has_pc = true
#define TELESYM_PC(context) (context)->uc_mcontext.arm_pc
#elif defined(__i386__)
#define TELESYM_MACHINE .name = "x86", .has_pc = true
#define TELESYM_PC(context) (context)->uc_mcontext.gregs[REG_EIP]
#elif defined(__riscv) && defined(__LP64__)
#define TELESYM_MACHINE .name = "riscv64", .has_pc = true
#define TELESYM_PC(context) (context)->uc_mcontext.__gregs[0]
#else
#define TELESYM_MACHINE .name = "other"
#define TELESYM_PC(context) ((void)(context), 0)
#endif

const telesym_machine telesym_this_machine = {TELESYM_MACHINE};

telesym_registers telesym_machine_registers(const siginfo_t* signal, const void* context) {
  (void)signal;
  return (telesym_registers){.pc = TELESYM_PC((const ucontext_t*)context)};
}

uintptr_t telesym_machine_register(const void* context, uint64_t number) {
  (void)context, (void)number;
  return 0;
}

bool telesym_machine_follows_call(const telesym_crash_code* code, uintptr_t address) {
  (void)code, (void)address;
  return false;
}

#endif

#ifndef TELESYM_HAS_TAGS
uintptr_t telesym_machine_untag(uintptr_t pointer) { return pointer; }
uintptr_t telesym_machine_unsign(uintptr_t return_address) { return return_address; }
#endif
