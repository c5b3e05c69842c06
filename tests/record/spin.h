// Uses CPU time in the function that it is inlined into, however loaded the machine is.

#include <time.h>

static long cpu_milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define FOR_MILLISECONDS(count) \
  for (long end = cpu_milliseconds() + (count); cpu_milliseconds() < end;)

__attribute__((always_inline)) static inline void spin(long milliseconds) {
  FOR_MILLISECONDS(milliseconds) {
    for (volatile int i = 0; i < 200000; ++i) continue;
  }
}
