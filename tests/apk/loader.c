// Runs libraries straight from an APK, mapping them as Android's linker does.
//
//   loader APK STEP...
//
//   run=OFFSET       Loads the library there, and notes the return address of its callback.
//   map=OFFSET,SIZE  Maps those bytes, and notes the address of the first and the last.
//   hide             Deletes the APK, and gives up the privilege that could still open it.
//
// It prints the addresses on one line. Then, for each of the kernel's interfaces, a line has the
// agent's request in hex and each address's library or reason. It runs until its input is closed.

#define _GNU_SOURCE

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/agent/telesym_agent.h"
#include "tests/apk/run_library.h"

static uint64_t addresses[64];
static size_t count;

static void note(const void* address) {
  if (count == sizeof addresses / sizeof addresses[0]) errx(1, "too many steps");
  addresses[count++] = (uintptr_t)address;
}

static void callback(void) { note(__builtin_return_address(0)); }

static void hide(const char* path) {
  struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
  if (unlink(path) != 0 || syscall(SYS_capset, &header, none) != 0) err(1, "hide");
}

static void print_request(uint32_t flags) {
  telesym_batch* batch;
  telesym_error error =
      telesym_normalize(TELESYM_SELF, addresses, count, TELESYM_ROLE_EXACT, flags, &batch);
  if (error != TELESYM_OK) errx(1, "%s", telesym_error_message(error));
  static uint8_t request[1 << 16];
  size_t size = telesym_batch_write_request(batch, request, sizeof request);
  for (size_t i = 0; i < size; ++i) printf("%02x", request[i]);
  for (size_t i = 0; i < count; ++i) {
    const telesym_module* module = telesym_batch_module(batch, i);
    const char* library = module != NULL ? telesym_module_library_id(module) : NULL;
    printf(" %s", library != NULL ? library : telesym_reason_name(telesym_batch_reason(batch, i)));
    if (library != NULL) printf("@%" PRIu64, telesym_module_library_offset(module));
  }
  putchar('\n');
  telesym_batch_free(batch);
}

int main(int argc, char** argv) {
  int apk = argc > 1 ? open(argv[1], O_RDONLY) : -1;
  if (apk < 0) err(1, "cannot open the APK");
  for (int i = 2; i < argc; ++i) {
    char* rest = argv[i];
    const char* step = strsep(&rest, "=");
    off_t offset = rest != NULL ? strtoll(rest, &rest, 0) : 0;
    if (strcmp(step, "run") == 0) {
      run_library(apk, offset, callback);
    } else if (strcmp(step, "map") == 0 && rest != NULL) {
      size_t size = strtoull(rest + 1, NULL, 0);
      char* start = map_bytes(NULL, size, PROT_READ, apk, offset);
      note(start);
      note(start + size - 1);
    } else {
      hide(argv[1]);
    }
  }
  for (size_t i = 0; i < count; ++i) printf("%#" PRIx64 " ", addresses[i]);
  putchar('\n');
  print_request(0);
  print_request(TELESYM_FORCE_MAPS_TEXT);
  fflush(stdout);
  getchar();
  return 0;
}
