// SHA-256 (FIPS 180-4), here because the library may need nothing but libc.

#ifndef CLIENT_AGENT_SHA256_H_
#define CLIENT_AGENT_SHA256_H_

#include <stddef.h>
#include <stdint.h>

typedef struct {
  uint32_t state[8];
  uint64_t size;
  uint8_t block[64];
} telesym_sha256;

void telesym_sha256_start(telesym_sha256* hash);
void telesym_sha256_add(telesym_sha256* hash, const uint8_t* bytes, size_t size);
void telesym_sha256_add_big_endian(telesym_sha256* hash, uint64_t value);
void telesym_sha256_finish(telesym_sha256* hash, uint8_t digest[32]);

#endif  // CLIENT_AGENT_SHA256_H_
