// Random access to a mapped file's bytes, wherever they come from.

#ifndef CLIENT_AGENT_READER_H_
#define CLIENT_AGENT_READER_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  // Reads all `size` bytes at a file offset, or returns false. Offset and size may be anything.
  bool (*read)(void* context, uint64_t offset, void* out, size_t size);
  void* context;
} telesym_reader;

// As telesym_reader.read, on a file descriptor.
bool telesym_read_at(int fd, uint64_t offset, void* out, size_t size);

#endif  // CLIENT_AGENT_READER_H_
