// Finds a process's mappings through PROCMAP_QUERY or, failing that, the maps text.

#ifndef CLIENT_AGENT_MAPS_H_
#define CLIENT_AGENT_MAPS_H_

#include "client/agent/maps_text.h"

typedef struct {
  telesym_process* process;
  // Not 0 while the process's folder has yet to be opened.
  pid_t deferred_pid;
  int fd;
  bool use_text;
  // If wanted, the kernel's build ID for the last mapping given. The size is 0 if it has none.
  bool want_build_id;
  uint8_t build_id[20];
  size_t build_id_size;
  // Read on first use.
  telesym_maps_text snapshot;
  char name[4096];
} telesym_maps;

// `process` must outlive `maps`. There is nothing to close after a failure.
telesym_error telesym_maps_open(telesym_process* process, bool force_text, telesym_maps* maps);

// For a caller that the kernel's build IDs may satisfy: opens another process's maps, and leaves
// opening `process` until it is needed. After false, there is nothing to close.
bool telesym_maps_open_alone(pid_t pid, telesym_process* process, telesym_maps* maps);

// Opens the process's folder if that was put off.
telesym_error telesym_maps_need_process(telesym_maps* maps);

// Gives the first mapping that ends above `address`, or TELESYM_NO_MAPPING. Its name lasts until
// the next call on `maps`.
telesym_error telesym_maps_next(telesym_maps* maps, uint64_t address, telesym_mapping* mapping);

// Makes later answers at least as new as this call.
void telesym_maps_refresh(telesym_maps* maps);

void telesym_maps_close(telesym_maps* maps);

#endif  // CLIENT_AGENT_MAPS_H_
