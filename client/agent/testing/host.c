// Prints the address of `marker`, its own or that of the library named, and runs until its
// standard input is closed.

#include <dlfcn.h>
#include <stdio.h>

extern const char marker[];

int main(int argc, char** argv) {
  const void* address = marker;
  if (argc > 1) {
    void* library = dlopen(argv[1], RTLD_NOW);
    if (library == NULL) {
      fprintf(stderr, "%s\n", dlerror());
      return 1;
    }
    address = dlsym(library, "marker");
  }
  fwrite((const void*)&address, sizeof address, 1, stdout);
  fflush(stdout);
  getchar();
  return 0;
}
