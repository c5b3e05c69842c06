// Installs the crash handler, and gives threads a stack to run it on.

#define _GNU_SOURCE

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#include "client/agent/crash_handler.h"
#include "client/agent/crash_memory.h"
#include "client/agent/telesym_agent.h"

// The earlier handler runs on this stack too. The guard is a page of the largest size.
enum { kStackSize = 256 << 10, kGuardSize = 64 << 10 };

// What Android gives each thread.
enum { kLeastStackSize = sizeof(void*) == 8 ? 32 << 10 : 16 << 10 };

static pthread_key_t stack_key;
static int stack_key_error;

static void free_stack(void* guard) {
  stack_t now;
  if (sigaltstack(NULL, &now) != 0) return;
  bool in_use = now.ss_sp == (char*)guard + kGuardSize;
  if (in_use && sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) != 0) return;
  munmap(guard, kGuardSize + kStackSize);
}

static void make_stack_key(void) { stack_key_error = pthread_key_create(&stack_key, free_stack); }

// The guard page of this thread's stack, which is made at the first call. NULL if out of memory.
static char* own_stack(void) {
  char* guard = pthread_getspecific(stack_key);
  if (guard != NULL) return guard;
  guard = mmap(NULL, kGuardSize + kStackSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (guard == MAP_FAILED) return NULL;
  if (mprotect(guard + kGuardSize, kStackSize, PROT_READ | PROT_WRITE) == 0 &&
      pthread_setspecific(stack_key, guard) == 0) {
    return guard;
  }
  munmap(guard, kGuardSize + kStackSize);
  return NULL;
}

telesym_error telesym_crash_handler_prepare_thread(void) {
  stack_t stack;
  if (sigaltstack(NULL, &stack) != 0) return TELESYM_ERROR_SYSTEM;
  if ((stack.ss_flags & SS_DISABLE) == 0 && stack.ss_size >= kLeastStackSize) return TELESYM_OK;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, make_stack_key);
  if (stack_key_error != 0) {
    errno = stack_key_error;
    return TELESYM_ERROR_SYSTEM;
  }
  char* guard = own_stack();
  if (guard == NULL) return TELESYM_ERROR_OUT_OF_MEMORY;
  stack = (stack_t){.ss_sp = guard + kGuardSize, .ss_size = kStackSize};
  return sigaltstack(&stack, NULL) == 0 ? TELESYM_OK : TELESYM_ERROR_SYSTEM;
}

static void attach(void) {
  telesym_crash_memory_reserve();
  telesym_crash_handler_attach();
}

telesym_error telesym_crash_handler_install(int fd) {
  int flags = fcntl(fd, F_GETFL);
  if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY) return TELESYM_ERROR_INVALID_ARGUMENT;
  telesym_error error = telesym_crash_handler_prepare_thread();
  if (error != TELESYM_OK) return error;
  telesym_crash_handler_set_output(fd);
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, attach);
  return TELESYM_OK;
}
