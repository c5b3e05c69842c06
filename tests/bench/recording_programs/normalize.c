// Times the agent library on a live process's addresses.
//
//   normalize PID ADDRESSES BATCH [skip-segments]
//
// Prints the CPU nanoseconds of a call, at best, and the sum of all the file offsets.

#define _GNU_SOURCE

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "client/agent/telesym_agent.h"

enum { kRounds = 7, kMaxAddresses = 1000000 };

static uint64_t addresses[kMaxAddresses];
static uint32_t flags;

static double cpu_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static uint64_t sum_of_offsets(pid_t pid, const uint64_t* first, size_t count) {
  telesym_batch* batch;
  telesym_error error = telesym_normalize(pid, first, count, TELESYM_ROLE_EXACT, flags, &batch);
  if (error != TELESYM_OK) errx(1, "%s", telesym_error_message(error));
  uint64_t sum = 0;
  for (size_t i = 0; i < count; ++i) {
    if (telesym_batch_module(batch, i) != NULL) sum += telesym_batch_file_offset(batch, i);
  }
  telesym_batch_free(batch);
  return sum;
}

int main(int argc, char** argv) {
  if (argc < 4) errx(2, "usage: normalize PID ADDRESSES BATCH [skip-segments]");
  if (argc > 4) flags = TELESYM_SKIP_SEGMENTS;
  pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
  size_t size = strtoul(argv[3], NULL, 10);
  FILE* file = fopen(argv[2], "rb");
  if (file == NULL) err(1, "%s", argv[2]);
  size_t calls = fread(addresses, sizeof addresses[0], kMaxAddresses, file) / size;
  fclose(file);

  double best = 0;
  uint64_t sum = 0;
  for (int round = 0; round < kRounds; ++round) {
    double start = cpu_nanoseconds();
    sum = 0;
    for (size_t i = 0; i < calls; ++i) sum += sum_of_offsets(pid, addresses + i * size, size);
    double each = (cpu_nanoseconds() - start) / (double)calls;
    if (round == 0 || each < best) best = each;
  }
  printf("%.0f %" PRIu64 "\n", best, sum);
  return 0;
}
