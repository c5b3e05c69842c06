// Reads the load segments and the GNU build ID of an untrusted ELF image.

#ifndef CLIENT_AGENT_ELF_HEADERS_H_
#define CLIENT_AGENT_ELF_HEADERS_H_

#include "client/agent/reader.h"
#include "client/agent/telesym_agent.h"

#define TELESYM_MAX_BUILD_ID_SIZE 120

typedef struct {
  // OK, NOT_ELF, UNREADABLE, or NO_ID when there are segments but no usable build ID was seen.
  telesym_reason reason;
  // The caller frees these, whatever the outcome.
  telesym_segment* segments;
  size_t segment_count;
  size_t build_id_size;
  uint8_t build_id[TELESYM_MAX_BUILD_ID_SIZE];
} telesym_elf_headers;

// Takes either class and byte order. Fails only when out of memory.
telesym_error telesym_elf_headers_read(telesym_reader reader, telesym_elf_headers* headers);

#endif  // CLIENT_AGENT_ELF_HEADERS_H_
