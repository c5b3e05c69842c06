// Reads a file that cannot be opened through the process's mappings of it.

#ifndef CLIENT_AGENT_MAPPED_MEMORY_H_
#define CLIENT_AGENT_MAPPED_MEMORY_H_

#include "client/agent/maps.h"
#include "client/agent/reader.h"

typedef struct {
  telesym_maps* maps;
  const telesym_mapping* file;
  int fd;
  // The first failure that was not just unreadable memory.
  telesym_error error;
  // The mappings that bytes came from. Headers and notes lie in one or two.
  size_t view_count;
  telesym_mapping views[8];
} telesym_mapped_memory;

// `file` is any mapping of the file; its name must not be borrowed from `maps`.
void telesym_mapped_memory_open(telesym_maps* maps, const telesym_mapping* file,
                                telesym_mapped_memory* memory);

telesym_reader telesym_mapped_memory_reader(telesym_mapped_memory* memory);

// Sets `*sound` if the file is still mapped wherever it was read. If not, the bytes may be those
// of a library that has taken its place.
telesym_error telesym_mapped_memory_close(telesym_mapped_memory* memory, bool* sound);

#endif  // CLIENT_AGENT_MAPPED_MEMORY_H_
