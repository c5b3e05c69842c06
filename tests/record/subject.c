// A program to profile. Each argument is a step, STEP or STEP=VALUE: see `take`.

#define _GNU_SOURCE

#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

enum { kMilliseconds = 100, kPage = 4096 };

static void inner(void) { spin(kMilliseconds); }

static void outer(void) {
  inner();  // The call.
}

static void in_child(void) { spin(kMilliseconds); }

// A page of code with nothing else on it.
__attribute__((aligned(kPage), section(".text.movable"))) static void movable(void) {
  spin(kMilliseconds);
}
__attribute__((aligned(kPage), section(".text.movable"), used)) static void after_movable(void) {}

static void say(const char* key, uintptr_t value) {
  printf("%s %lu\n", key, (unsigned long)value);
  fflush(stdout);
}

// Each call moves to the next CPU, so that records reach different buffers.
static void move_on(void) {
  static int cpu;
  cpu_set_t allowed, one;
  sched_getaffinity(getpid(), sizeof allowed, &allowed);
  do cpu = (cpu + 1) % CPU_SETSIZE;
  while (!CPU_ISSET(cpu, &allowed));
  CPU_ZERO(&one);
  CPU_SET(cpu, &one);
  sched_setaffinity(0, sizeof one, &one);
}

static void* use_library(void* path) {
  const char* name = strrchr(path, '/') + 1;
  pthread_setname_np(pthread_self(), name);
  move_on();
  void* library = dlopen(path, RTLD_NOW);
  if (library == NULL) errx(1, "%s", dlerror());
  void (*run)(long) = *(void (**)(long))dlsym(library, "run");
  say("address", (uintptr_t)run);
  say(name, gettid());
  move_on();
  run(kMilliseconds / 4);
  dlclose(library);
  return NULL;
}

static void* outlive_main(void* unused) {
  say("ready", getpid());
  getchar();
  outer();
  say("done", 0);
  getchar();
  exit(0);
}

static char* anonymous_code(void* at, const void* code, size_t size) {
  char* page = mmap(at, kPage, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | (at != NULL ? MAP_FIXED : 0), -1, 0);
  if (page == MAP_FAILED) err(1, "mmap");
  memcpy(page, code, size);
  __builtin___clear_cache(page, page + size);
  if (mprotect(page, kPage, PROT_READ | PROT_EXEC) != 0) err(1, "mprotect");
  return page;
}

// As programs do for huge pages. A small page looks the same to a profiler.
static void remap(void) {
  char copy[kPage];
  anonymous_code(movable, memcpy(copy, movable, kPage), kPage);
}

static void countdown(void) {
  for (volatile int i = 0; i < 200000; ++i) continue;
}
static void after_countdown(void) {}

static char* generated;

static void generate(void) {
  generated = anonymous_code(generated, countdown, (char*)after_countdown - (char*)countdown);
  say("generated", (uintptr_t)generated);
}

static void run_code(void (*code)(void)) { FOR_MILLISECONDS(kMilliseconds) code(); }

static void publish(const char* name) {
  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE* map = fopen(path, "a");
  fprintf(map, "%lx %x %s\n", (unsigned long)generated, kPage, name);
  fclose(map);
}

// "PATH@OFFSET,FUNCTION": maps a file from an offset, and runs the code at another offset.
static void run_mapped(char* text) {
  char* numbers = strrchr(text, '@');
  *numbers++ = '\0';
  long offset = strtol(numbers, &numbers, 10);
  char* start = mmap(NULL, 1 << 16, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(text, 0), offset);
  if (start == MAP_FAILED) err(1, "mmap");
  run_code((void (*)(void))(start + atol(numbers + 1)));
}

static void read_clock(void) {
  struct timespec now;
  FOR_MILLISECONDS(kMilliseconds) {
    for (int i = 0; i < 10000; ++i) clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  }
}

static void read_random(void) {
  static char bytes[1 << 16];
  int fd = open("/dev/urandom", O_RDONLY);
  FOR_MILLISECONDS(kMilliseconds) read(fd, bytes, sizeof bytes);
}

static void run_bpf(void) {
  struct bpf_insn code[1000] = {{BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1}};
  for (int i = 1; i < 999; ++i) code[i] = (struct bpf_insn){BPF_ALU64 | BPF_MUL | BPF_K, .imm = 7};
  code[999].code = BPF_JMP | BPF_EXIT;
  union bpf_attr load = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
                         .insn_cnt = 1000,
                         .insns = (uintptr_t)code,
                         .license = (uintptr_t)"",
                         .prog_name = "multiply"};
  int fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
  char packet[64] = {0};
  union bpf_attr test = {
      .test = {.prog_fd = fd, .data_in = (uintptr_t)packet, .data_size_in = 64, .repeat = 1000}};
  int result = 0;
  FOR_MILLISECONDS(kMilliseconds) result = syscall(SYS_bpf, BPF_PROG_TEST_RUN, &test, sizeof test);
  say("bpf", result == 0);
}

// More records than a buffer holds.
static void flood(void) {
  for (int i = 0; i < 20000; ++i) {
    munmap(mmap(NULL, kPage, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), kPage);
  }
}

static void take(char* value, char** rest) {
  const char* step = strsep(&value, "=");
  pthread_t thread;
  if (strcmp(step, "chain") == 0) outer();
  if (strcmp(step, "movable") == 0) movable();
  if (strcmp(step, "remap") == 0) remap();
  if (strcmp(step, "generate") == 0) generate();
  if (strcmp(step, "generated") == 0) run_code((void (*)(void))generated);
  if (strcmp(step, "publish") == 0) publish(value);
  if (strcmp(step, "mapped") == 0) run_mapped(value);
  if (strcmp(step, "clock") == 0) read_clock();
  if (strcmp(step, "random") == 0) read_random();
  if (strcmp(step, "bpf") == 0) run_bpf();
  if (strcmp(step, "flood") == 0) flood();
  if (strcmp(step, "unlink") == 0) unlink(value);
  if (strcmp(step, "say") == 0) say(value, getpid());
  if (strcmp(step, "wait") == 0) getchar();
  if (strcmp(step, "exec") == 0) execv(*rest = value, rest);
  if (strcmp(step, "library") == 0) {
    pthread_create(&thread, NULL, use_library, value);
    pthread_join(thread, NULL);
  }
  if (strcmp(step, "leave") == 0) {
    pthread_create(&thread, NULL, outlive_main, NULL);
    pthread_exit(NULL);
  }
  if (strcmp(step, "fork") == 0) {
    pid_t child = fork();
    if (child == 0) in_child(), _exit(0);
    waitpid(child, NULL, 0);
    say("child", child);
  }
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) take(argv[i], argv + i);
  return 0;
}
