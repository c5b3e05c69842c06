// Writes a request for its own call site to standard output. docs/agent.md shows this program.

#include <stdio.h>
#include <stdlib.h>
#include <telesym_agent.h>

__attribute__((noinline)) static int report_caller(void) {
  uint64_t address = (uintptr_t)__builtin_return_address(0);
  telesym_batch* batch;
  telesym_error error =
      telesym_normalize(TELESYM_SELF, &address, 1, TELESYM_ROLE_RETURN_ADDRESSES, 0, &batch);
  if (error != TELESYM_OK) {
    fprintf(stderr, "cannot normalize: %s\n", telesym_error_message(error));
    return 1;
  }

  const telesym_module* module = telesym_batch_module(batch, 0);
  if (module != NULL) {
    fprintf(stderr, "%s+%#llx\n", telesym_module_id(module),
            (unsigned long long)telesym_batch_file_offset(batch, 0));
  } else {
    fprintf(stderr, "%s\n", telesym_reason_message(telesym_batch_reason(batch, 0)));
  }

  size_t size = telesym_batch_write_request(batch, NULL, 0);
  void* request = malloc(size);
  if (request != NULL)
    fwrite(request, 1, telesym_batch_write_request(batch, request, size), stdout);
  free(request);
  telesym_batch_free(batch);
  return 0;
}

int main(void) { return report_caller() == 0 ? EXIT_SUCCESS : EXIT_FAILURE; }
