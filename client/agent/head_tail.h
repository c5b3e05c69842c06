// OpenTelemetry's file ID: a hash of a file's head, tail and length. Async-signal-safe.

#ifndef CLIENT_AGENT_HEAD_TAIL_H_
#define CLIENT_AGENT_HEAD_TAIL_H_

#include <stdbool.h>
#include <stdint.h>

enum { kTelesymHeadSize = 4096, kTelesymHeadTailIdSize = 16 };

// The ID is the digest's first bytes. The caller lends `part`, as a signal's stack is small.
bool telesym_head_tail_digest(int fd, uint64_t file_size, uint8_t part[kTelesymHeadSize],
                              uint8_t digest[32]);

#endif  // CLIENT_AGENT_HEAD_TAIL_H_
