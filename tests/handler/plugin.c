// A library that needs no relocation, so that it also runs where it is merely mapped.

static volatile int calls;

__attribute__((noinline)) static void store(volatile int* where) {
  *where = 1;  // @plugin_store
}

void run(volatile int* where) {
  store(where);  // @plugin_run
  ++calls;
}
