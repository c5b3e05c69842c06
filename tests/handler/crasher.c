// Installs the crash handler on standard output, and crashes.
//
//   crasher SETTING CRASH [FILE [OFFSET]]
//
// A comment `@name` names its line for the tests. The program exits with 99 if the heap is used
// once a crash is under way.

#define _GNU_SOURCE

#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "client/agent/telesym_agent.h"

#define NOINLINE __attribute__((noinline))

enum { kThreads = 8 };

static char** arguments;
static volatile int* volatile nowhere = (int*)16;
// Counting after a call keeps it from being a tail call.
static volatile int calls;
static volatile bool heap_is_closed;
static sigjmp_buf recovery;
static pthread_barrier_t barrier;

// NOLINTBEGIN(bugprone-reserved-identifier): glibc's own names for its allocator.
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* old, size_t size);
// NOLINTEND(bugprone-reserved-identifier)

static void use_heap(void) {
  if (heap_is_closed) _exit(99);
}

void* malloc(size_t size) { return use_heap(), __libc_malloc(size); }
void* calloc(size_t count, size_t size) { return use_heap(), __libc_calloc(count, size); }
void* realloc(void* old, size_t size) { return use_heap(), __libc_realloc(old, size); }

static bool is(const char* word) {
  return strcmp(arguments[1], word) == 0 || strcmp(arguments[2], word) == 0;
}

NOINLINE static void leaf(void) {
  *nowhere = 1;  // @leaf
}

NOINLINE static void count(void) { ++calls; }

// Here the link register points into the function itself.
NOINLINE static void after_call(void) {
  count();
  *nowhere = 2;  // @after_call
  count();
  ++calls;
}

NOINLINE static void recurse(void) {
  if (calls >= 0) recurse();  // @recurse
  ++calls;
}

// Overwrites a word of its frame record: 0 is the caller's frame pointer, 1 the return address.
// The value 1 stands for the record's own address, and 2 for the same word with a tag.
NOINLINE static void smash(int word, uintptr_t value) {
  volatile uintptr_t* record = __builtin_frame_address(0);
  record[word] = value == 1   ? (uintptr_t)record
                 : value == 2 ? record[word] | ~0UL << 28 << 28
                              : value;
  leaf();  // @smash
  ++calls;
}

// Its frame has no fixed size, so only its frame pointer leads to its caller.
NOINLINE static void with_array(int word, uintptr_t value) {
  volatile char array[calls + 64];
  array[0] = 0;
  smash(word, value);  // @with_array
  calls += array[0];
}

static void* map(void* at, size_t size, int protection, int fd, off_t offset) {
  int flags = MAP_PRIVATE | (at != NULL ? MAP_FIXED : 0) | (fd < 0 ? MAP_ANONYMOUS : 0);
  void* start = mmap(at, size, protection, flags, fd, offset);
  if (start == MAP_FAILED) err(1, "mmap");
  return start;
}

// As Android's linker does. Returns the entry point.
static void* load_from_apk(const char* path, off_t start) {
  int apk = open(path, O_RDONLY);
  const ElfW(Ehdr)* header = map(NULL, 4096, PROT_READ, apk, start);
  const ElfW(Phdr)* segments = (const ElfW(Phdr)*)(header + 1);
  char* base = map(NULL, 1 << 20, PROT_NONE, -1, 0);
  for (int i = 0; i < header->e_phnum; ++i) {
    ElfW(Phdr) load = segments[i];
    if (load.p_type != PT_LOAD) continue;
    size_t slack = load.p_vaddr % getpagesize();
    map(base + load.p_vaddr - slack, load.p_memsz + slack,
        load.p_flags & PF_X ? PROT_READ | PROT_EXEC : PROT_READ, apk,
        start + load.p_offset - slack);
  }
  return base + header->e_entry;
}

NOINLINE static void crash(void) {
  void (*volatile plugin)(volatile int*) = NULL;
  if (is("dlopen")) plugin = dlsym(dlopen(arguments[3], RTLD_NOW), "run");
  if (is("apk")) plugin = load_from_apk(arguments[3], strtol(arguments[4], NULL, 0));
  if (is("data_call")) plugin = (void*)&recovery;
  if (is("deleted")) unlink(arguments[3]);
  uintptr_t value = arguments[3] != NULL ? strtoull(arguments[3], NULL, 0) : 0;
  heap_is_closed = true;
  if (is("leaf")) {
    leaf();  // @crash_leaf
  } else if (is("after_call")) {
    after_call();  // @crash_after_call
  } else if (is("overflow")) {
    recurse();
  } else if (is("frame_pointer") || is("return_address")) {
    if (is("function")) value = (uintptr_t)count + 4;
    with_array(is("return_address"), value);  // @crash_smash
  } else if (is("abort")) {
    abort();  // @crash_abort
  } else if (is("raise")) {
    raise((int)value);  // @crash_raise
  } else if (is("in_libc")) {
    calls = (int)strlen((const char*)nowhere);  // @crash_in_libc
  } else if (is("trap")) {
#if defined(__x86_64__)
#define TRAP() __asm__ volatile("int3")
#else
#define TRAP() __builtin_trap()
#endif
    TRAP();  // @crash_trap
  } else if (is("allocate")) {
    nowhere = malloc(1);
  } else {
    plugin(nowhere);  // @crash_plugin
  }
  ++calls;
}

static void say(const char* text) {
  if (write(STDERR_FILENO, text, strlen(text)) < 0) _exit(1);
}

static void on_signal(int number, siginfo_t* signal, void* context) {
  sigset_t mask;
  pthread_sigmask(SIG_SETMASK, NULL, &mask);
  bool as_asked = sigismember(&mask, number) && sigismember(&mask, SIGUSR1) &&
                  !sigismember(&mask, SIGUSR2) && signal->si_addr == nowhere && context != NULL;
  say(as_asked ? "earlier handler\n" : "wrong mask or arguments\n");
  if (is("recover")) siglongjmp(recovery, 1);
  if (is("exit")) _exit(42);
  // The last of the threads to get here ends the process.
  static _Atomic int arrived;
  if (is("all_threads") && ++arrived == kThreads) _exit(42);
  while (is("all_threads")) pause();
}

static void* run_thread(void* unused) {
  prctl(PR_SET_NAME, "a\nworker");
  if (telesym_crash_handler_prepare_thread() != TELESYM_OK) errx(1, "cannot prepare the thread");
  pthread_barrier_wait(&barrier);
  if (is("none")) return unused;
  crash();  // @run_thread
  ++calls;
  return unused;
}

static void* run_orphan(void* main_thread) {
  pthread_join((pthread_t)main_thread, NULL);
  // The join returns a little before the kernel takes the mappings from the main thread.
  for (char path[8]; readlink("/proc/self/exe", path, sizeof path) >= 0;) sched_yield();
  crash();  // @run_orphan
  _exit(0);
}

static void run_threads(int count) {
  pthread_t threads[kThreads];
  pthread_barrier_init(&barrier, NULL, count + 1);
  for (int i = 0; i < count; ++i) pthread_create(&threads[i], NULL, run_thread, NULL);
  pthread_barrier_wait(&barrier);
  for (int i = 0; i < count; ++i) pthread_join(threads[i], NULL);
}

static void* small_stack(void) { return (char*)map(NULL, 1 << 20, PROT_NONE, -1, 0) + (1 << 19); }

static void set_up(void) {
  struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
  sigaddset(&action.sa_mask, SIGUSR1);
  if (is("once")) action.sa_flags |= SA_RESETHAND;
  if (is("once") || is("exit") || is("recover") || is("all_threads")) {
    sigaction(SIGSEGV, &action, NULL);
  }
  if (is("ignore")) signal(SIGSEGV, SIG_IGN), signal(SIGABRT, SIG_IGN);
  if (is("small_stack")) {
    stack_t stack = {.ss_sp = small_stack(), .ss_size = 32 << 10};
    mprotect(stack.ss_sp, stack.ss_size, PROT_READ | PROT_WRITE);
    if (sigaltstack(&stack, NULL) != 0) err(1, "sigaltstack");
  }
  if (telesym_crash_handler_install(-1) != TELESYM_ERROR_INVALID_ARGUMENT ||
      telesym_crash_handler_install(STDERR_FILENO) != TELESYM_OK ||
      telesym_crash_handler_install(STDOUT_FILENO) != TELESYM_OK) {
    errx(1, "cannot install the handler");
  }
  if (is("no_descriptors")) {
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
    while (dup(STDERR_FILENO) >= 0) continue;
  }
  if (is("closed_descriptors")) closefrom(STDERR_FILENO + 1);
}

int main(int argc, char** argv) {
  if (argc < 3) errx(1, "too few arguments");
  arguments = argv;
  set_up();
  if (is("thread")) run_threads(1);
  if (is("threads") || is("all_threads")) run_threads(kThreads);
  if (is("orphan")) {
    pthread_create(&(pthread_t){0}, NULL, run_orphan, (void*)pthread_self());
    pthread_exit(NULL);
  }
  if (is("none")) {
    // Leaked stacks would soon pass this limit.
    setrlimit(RLIMIT_AS, &(struct rlimit){256 << 20, 256 << 20});
    for (int i = 0; i < 1000; ++i) run_threads(1);
    _exit(0);
  }
  static volatile int attempts;
  sigsetjmp(recovery, 1);
  if (++attempts <= 3) crash();  // @main
  _exit(0);
}
