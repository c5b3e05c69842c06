// Finds a process's mappings through PROCMAP_QUERY or, failing that, the maps text.

#ifndef CLIENT_AGENT_MAPS_H_
#define CLIENT_AGENT_MAPS_H_

#include "client/agent/maps_text.h"

typedef struct {
  const telesym_process* process;
  int fd;
  bool use_text;
  // Read on first use.
  telesym_maps_text snapshot;
  char name[4096];
} telesym_maps;

// `process` must outlive `maps`. There is nothing to close after a failure.
telesym_error telesym_maps_open(const telesym_process* process, bool force_text,
                                telesym_maps* maps);

// Gives the first mapping that ends above `address`, or TELESYM_NO_MAPPING. Its name lasts until
// the next call on `maps`.
telesym_error telesym_maps_next(telesym_maps* maps, uint64_t address, telesym_mapping* mapping);

// Makes later answers at least as new as this call.
void telesym_maps_refresh(telesym_maps* maps);

void telesym_maps_close(telesym_maps* maps);

#endif  // CLIENT_AGENT_MAPS_H_
