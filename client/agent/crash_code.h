// Tells, in a signal handler, which module holds an address. It asks the kernel and not the dynamic
// linker, whose lock the crashed thread may hold. For one thread at a time.

#ifndef CLIENT_AGENT_CRASH_CODE_H_
#define CLIENT_AGENT_CRASH_CODE_H_

#include "client/agent/elf_headers.h"

// An executable mapping.
typedef struct {
  uintptr_t start;
  uintptr_t end;
  bool readable;
  // The mapping's name, or the end of it.
  char path[512];
  // Whether it is a segment of an ELF file. If not, the rest is zero.
  bool is_module;
  // A run-time address less this is the address as linked.
  uintptr_t bias;
  // Where the ELF file starts in the mapped one, which is then an APK.
  uint64_t offset;
  // The address of .eh_frame_hdr, or 0.
  uintptr_t unwind_index;
  // The ID is an `htl:` one, and no build ID.
  bool hashed;
  size_t id_size;
  uint8_t id[TELESYM_MAX_BUILD_ID_SIZE];
} telesym_crash_code;

// Forgets the mappings that earlier calls found.
void telesym_crash_code_forget(void);

// NULL unless the address is executable. The result lasts until the next call.
const telesym_crash_code* telesym_crash_code_find(uintptr_t address);

#endif  // CLIENT_AGENT_CRASH_CODE_H_
