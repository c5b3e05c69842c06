// The inside of a batch, shared by the code that fills it, reads it and encodes it.

#ifndef CLIENT_AGENT_BATCH_H_
#define CLIENT_AGENT_BATCH_H_

#include "client/agent/module.h"

#define TELESYM_NO_ENTRY UINT32_MAX

// Every batch starts with these two sources.
enum { kTelesymUnmappedSource, kTelesymAnonymousSource, kTelesymFirstFileSource };

// What addresses can lie in: one file, a library in an APK, all anonymous memory, or nothing.
typedef struct {
  telesym_reason reason;
  // Owned. NULL unless the source is a file.
  telesym_module* module;
  // The entries for its exact addresses and for its return addresses, or TELESYM_NO_ENTRY.
  uint32_t entries[2];
} telesym_source;

// One Module message of the request.
typedef struct {
  const telesym_module* module;
  bool return_addresses;
  uint32_t address_count;
  // Where in the request its packed addresses start.
  size_t addresses_at;
} telesym_entry;

typedef struct {
  uint64_t file_offset;
  uint32_t source;
  uint32_t position;
} telesym_answer;

struct telesym_batch {
  telesym_source* sources;
  size_t source_count;
  size_t source_capacity;
  telesym_entry* entries;
  size_t entry_count;
  size_t entry_capacity;
  size_t request_size;
  // The addresses from this index on are return addresses.
  size_t exact_count;
  size_t address_count;
  telesym_answer answers[];
};

static inline uint32_t telesym_entry_of(const telesym_batch* batch, size_t index) {
  return batch->sources[batch->answers[index].source].entries[index >= batch->exact_count];
}

// Sets `request_size` and each entry's `addresses_at`, once all the answers are in.
void telesym_batch_lay_out_request(telesym_batch* batch);

#endif  // CLIENT_AGENT_BATCH_H_
