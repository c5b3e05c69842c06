// Works out what a mapped file is: its ID, path and segments, or the reason it has none.

#ifndef CLIENT_AGENT_MODULE_H_
#define CLIENT_AGENT_MODULE_H_

#include "client/agent/embedded_library.h"
#include "client/agent/maps.h"

struct telesym_module {
  // The caller sees the module only if this is TELESYM_REASON_OK.
  telesym_reason reason;
  // The first mapping of the file that was met. Its name is in `strings`.
  telesym_mapping mapping;
  const char* path;
  telesym_segment* segments;
  size_t segment_count;
  char id[2 * TELESYM_MAX_BUILD_ID_SIZE + 1];
  // It is an APK or, being out of reach, may be one. Its libraries are further modules.
  bool may_hold_libraries;
  // For such a library: where it starts in the APK.
  uint64_t library_start;
  // Empty unless `id` is the APK's, and the module a library in it.
  char library_id[2 * TELESYM_MAX_BUILD_ID_SIZE + 1];
  char strings[];
};

// Whether the mapping is of a file or the vDSO, and not of anonymous memory.
bool telesym_is_module_mapping(const telesym_mapping* mapping);

// If `maps` wants build IDs, `mapping` must be the last that it gave.
// Calls on `maps`, so afterwards a name borrowed from it is gone. Sets `*module` only on success.
telesym_error telesym_module_identify(telesym_maps* maps, const telesym_mapping* mapping,
                                      telesym_module** module);

// The module for a library in `apk`, or NULL when out of memory. It takes the library's segments.
telesym_module* telesym_module_of_library(const telesym_module* apk,
                                          telesym_embedded_library* library);

void telesym_module_free(telesym_module* module);

#endif  // CLIENT_AGENT_MODULE_H_
