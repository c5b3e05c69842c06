// A snapshot of a process's mappings, parsed from the text of /proc/PID/maps.

#ifndef CLIENT_AGENT_MAPS_TEXT_H_
#define CLIENT_AGENT_MAPS_TEXT_H_

#include "client/agent/mapping.h"
#include "client/agent/process.h"

// All zeros is an empty snapshot.
typedef struct {
  // Holds the mappings' names.
  char* text;
  // In ascending order, with no overlaps.
  telesym_mapping* mappings;
  size_t count;
} telesym_maps_text;

// Reads `fd`, the process's maps file, into an empty snapshot. Clear it even after a failure.
telesym_error telesym_maps_text_read(const telesym_process* process, int fd,
                                     telesym_maps_text* snapshot);

// The first mapping that ends above `address`, or TELESYM_NO_MAPPING.
telesym_mapping telesym_maps_text_next(const telesym_maps_text* snapshot, uint64_t address);

void telesym_maps_text_clear(telesym_maps_text* snapshot);

#endif  // CLIENT_AGENT_MAPS_TEXT_H_
