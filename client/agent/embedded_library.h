// Finds the library that a mapping of an APK is part of, from the process's mappings and not from
// the archive's directory.

#ifndef CLIENT_AGENT_EMBEDDED_LIBRARY_H_
#define CLIENT_AGENT_EMBEDDED_LIBRARY_H_

#include "client/agent/elf_headers.h"
#include "client/agent/maps.h"

typedef struct {
  // In the APK: where its ELF header is, and where its last segment ends. Both 0 if there is none.
  uint64_t start;
  uint64_t end;
  // The reason is OK or NO_ID. The caller frees the segments, whatever the outcome.
  telesym_elf_headers headers;
} telesym_embedded_library;

// The name of `mapping` must not be borrowed from `maps`. Finding none is no error.
telesym_error telesym_embedded_library_find(telesym_maps* maps, const telesym_mapping* mapping,
                                            telesym_embedded_library* library);

#endif  // CLIENT_AGENT_EMBEDDED_LIBRARY_H_
