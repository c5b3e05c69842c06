// A library with an inlined call. It needs no relocations, so loader.c can run it.

#ifdef LARGE
// Puts the code far from the ELF header.
const char padding[LARGE] = {1};
#endif

static volatile int calls = SEED;

static inline __attribute__((always_inline)) void notify(void (*callback)(void)) {
  callback();
  ++calls;
}

__attribute__((noinline)) static void hidden(void (*callback)(void)) {
  calls += SEED;
  notify(callback);
  calls ^= 5;
}

void run(void (*callback)(void)) {
  hidden(callback);
  ++calls;
}
