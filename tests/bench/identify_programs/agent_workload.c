// Has the agent library normalize addresses of several modules, in each of its ways.

#include <stdint.h>
#include <stdio.h>

#include "client/agent/telesym_agent.h"

void workload(const char* argument) {
  const uint64_t addresses[] = {(uintptr_t)workload, (uintptr_t)telesym_normalize,
                                (uintptr_t)stderr, (uintptr_t)argument, 16};
  for (int round = 0; round < 40; ++round) {
    telesym_batch* batch = NULL;
    const uint32_t flags = round % 2 == 0 ? 0 : TELESYM_FORCE_MAPS_TEXT;
    if (telesym_normalize(TELESYM_SELF, addresses, 5, round % 3, flags, &batch) != 0) continue;
    char request[4096];
    telesym_batch_write_request(batch, request, sizeof request);
    telesym_batch_free(batch);
  }
}
