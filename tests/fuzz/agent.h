// The agent library's parsers, each given an open file.

#ifndef TESTS_FUZZ_AGENT_H_
#define TESTS_FUZZ_AGENT_H_

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Each returns whether it found what it looks for: mappings, load segments, a ZIP directory.
bool fuzz_agent_maps(int fd);
bool fuzz_agent_elf(int fd);
bool fuzz_agent_zip(int fd, uint8_t digest[32]);

#ifdef __cplusplus
}
#endif

#endif  // TESTS_FUZZ_AGENT_H_
