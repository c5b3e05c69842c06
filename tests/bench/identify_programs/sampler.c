// Runs a library's workload and prints real stacks of it, the same ones on every run.
//
// The library is linked with --wrap for the allocator. Each allocation makes some earlier one
// unreadable, and the fault that follows is unwound as a crash would be. A line of output is a
// stack, innermost first: each frame's virtual address in the library, after "=" if it is the
// instruction that faulted, or "-" for a frame elsewhere.

#define _GNU_SOURCE
#include <link.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unwind.h>

#include "commits.h"

enum { kPage = 4096, kPages = 1 << 15, kMaxDepth = 64, kRecent = 12 };

void workload(const char* argument);

volatile int trace_level;
void trace_event(const char* format, ...) { (void)format; }

static char* heap;
static size_t used;  // In pages.
static size_t sizes[kPages];
static uintptr_t library_start, library_end;

struct walk {
  uintptr_t fault;
  int depth;  // From the fault on.
};

static _Unwind_Reason_Code print_frame(struct _Unwind_Context* context, void* argument) {
  struct walk* walk = argument;
  const uintptr_t address = _Unwind_GetIP(context);
  if (walk->depth == 0 && address != walk->fault) return _URC_NO_REASON;
  if (address >= library_start && address < library_end) {
    printf("%s%lx ", walk->depth == 0 ? "=" : "", (unsigned long)(address - library_start));
  } else {
    printf("- ");
  }
  return ++walk->depth < kMaxDepth ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void on_fault(int number, siginfo_t* info, void* context) {
  const size_t page = ((uintptr_t)info->si_addr - (uintptr_t)heap) / kPage;
  if (page >= used) _Exit(number);
  mprotect(heap + page * kPage, kPage, PROT_READ | PROT_WRITE);
  const mcontext_t* registers = &((ucontext_t*)context)->uc_mcontext;
#if defined(__x86_64__)
  struct walk walk = {registers->gregs[REG_RIP], 0};
#elif defined(__aarch64__)
  struct walk walk = {registers->pc, 0};
#else
  struct walk walk = {registers->arm_pc, 0};
#endif
  _Unwind_Backtrace(print_frame, &walk);
  printf("\n");
}

// The kernel cannot write to an unreadable page, so buffers of several pages are left alone.
static void protect_a_page(void) {
  const size_t back = random() % (random() % 2 != 0 && used > kRecent ? kRecent : used);
  const size_t page = used - 1 - back;
  if (sizes[page] - 1 < kPage) mprotect(heap + page * kPage, kPage, PROT_NONE);
}

void* __wrap_malloc(size_t size) {
  if (used + size / kPage >= kPages) abort();
  char* block = heap + used * kPage;
  sizes[used] = size;
  used += size / kPage + 1;
  protect_a_page();
  return block;
}

void* __wrap_calloc(size_t count, size_t size) { return __wrap_malloc(count * size); }

void* __wrap_realloc(char* old, size_t size) {
  void* block = __wrap_malloc(size);
  const size_t old_size = old == NULL ? 0 : sizes[(old - heap) / kPage];
  if (old_size != 0) memcpy(block, old, old_size < size ? old_size : size);
  return block;
}

void __wrap_free(void* block) {
  if (block != NULL && used != 0) protect_a_page();
}

static int find_library(struct dl_phdr_info* info, size_t size, void* unused) {
  (void)size, (void)unused;
  if (strstr(info->dlpi_name, "libsubject") == NULL) return 0;
  library_start = info->dlpi_addr;
  for (const ElfW(Phdr)* load = info->dlpi_phdr; load < info->dlpi_phdr + info->dlpi_phnum;
       ++load) {
    if (load->p_type == PT_LOAD) library_end = library_start + load->p_vaddr + load->p_memsz;
  }
  return 1;
}

// Takes a seed, and the workload's argument.
int main(int argc, char** argv) {
  if (argc != 3 || !dl_iterate_phdr(find_library, NULL)) return 2;
  srandom(atoi(argv[1]));
  heap = mmap(NULL, (size_t)kPages * kPage, PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  const struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
  if (heap == MAP_FAILED || sigaction(SIGSEGV, &action, NULL) != 0) return 1;
  workload(argv[2]);
  return 0;
}
