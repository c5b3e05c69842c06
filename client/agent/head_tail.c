#include "client/agent/head_tail.h"

#include "client/agent/reader.h"
#include "client/agent/sha256.h"

bool telesym_head_tail_digest(int fd, uint64_t file_size, uint8_t part[kTelesymHeadSize],
                              uint8_t digest[32]) {
  // In a short file, head and tail overlap.
  size_t size = file_size < kTelesymHeadSize ? (size_t)file_size : kTelesymHeadSize;
  telesym_sha256 hash;
  telesym_sha256_start(&hash);
  if (!telesym_read_at(fd, 0, part, size)) return false;
  telesym_sha256_add(&hash, part, size);
  if (!telesym_read_at(fd, file_size - size, part, size)) return false;
  telesym_sha256_add(&hash, part, size);
  telesym_sha256_add_big_endian(&hash, file_size);
  telesym_sha256_finish(&hash, digest);
  return true;
}
