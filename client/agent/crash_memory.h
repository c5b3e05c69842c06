// The memory and mappings of a process that has crashed, as its own signal handler sees them.
// Everything here is async-signal-safe, and for one thread at a time.

#ifndef CLIENT_AGENT_CRASH_MEMORY_H_
#define CLIENT_AGENT_CRASH_MEMORY_H_

#include <stddef.h>

#include "client/agent/mapping.h"

// Sets file descriptors aside, since a process often crashes for want of them. Call it once, first.
void telesym_crash_memory_reserve(void);

// The calls below fail outside this pair, or if the descriptors could not be had.
void telesym_crash_memory_open(void);
void telesym_crash_memory_close(void);

// Copies up to 512 bytes, or returns false where memcpy would fault.
bool telesym_crash_read(uintptr_t address, void* out, size_t size);

typedef struct {
  telesym_mapping where;
  bool readable;
  bool writable;
  bool executable;
} telesym_crash_mapping;

// Goes through the mappings in ascending order. A name lasts until the next call.
void telesym_crash_maps_rewind(void);
bool telesym_crash_maps_next(telesym_crash_mapping* mapping);
// Frees the descriptor that those two use, for the caller to open a file.
void telesym_crash_maps_close(void);

#endif  // CLIENT_AGENT_CRASH_MEMORY_H_
