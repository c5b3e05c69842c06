#define _GNU_SOURCE

#include "client/agent/crash_record.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "client/agent/crash_memory.h"
#include "client/agent/crash_walk.h"

enum { kMaxFrames = 256, kPatienceMilliseconds = 2000 };

// Nearly every record fits, and so reaches a file in one write.
static struct {
  int fd;
  size_t size;
  char text[64 << 10];
} out;

// A failed write raises a signal, which would end the process in place of the crash.
static void discard_signal(int number) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, number);
  sigtimedwait(&set, NULL, &(struct timespec){0});
}

// Gives up on a reader that has stalled: the process must still get to die.
static void flush(void) {
  struct stat file;
  size_t most = fstat(out.fd, &file) == 0 && S_ISREG(file.st_mode) ? out.size : PIPE_BUF;
  for (size_t done = 0; done < out.size && out.fd >= 0;) {
    struct pollfd room = {.fd = out.fd, .events = POLLOUT};
    ssize_t written = 0;
    if (TEMP_FAILURE_RETRY(poll(&room, 1, kPatienceMilliseconds)) > 0) {
      size_t size = out.size - done < most ? out.size - done : most;
      written = TEMP_FAILURE_RETRY(write(out.fd, out.text + done, size));
    }
    if (written < 0 && errno == EPIPE) discard_signal(SIGPIPE);
    if (written < 0 && errno == EFBIG) discard_signal(SIGXFSZ);
    if (written <= 0) out.fd = -1;
    done += (size_t)written;
  }
  out.size = 0;
}

static void put_char(char c) {
  if (out.size == sizeof out.text) flush();
  out.text[out.size++] = c;
}

static void put(const char* text) {
  while (*text != '\0') put_char(*text++);
}

// A name must not end its line, or command a terminal.
static void put_name(const char* name) {
  for (; *name != '\0'; ++name) {
    if ((unsigned char)*name < ' ' || *name == '\x7f') {
      put_char('?');
    } else {
      put_char(*name);
    }
  }
}

static void put_number(const char* before, uint64_t value, unsigned base, size_t least_digits) {
  char digits[20];
  size_t count = 0;
  for (; value != 0 || count < least_digits; value /= base) {
    digits[count++] = "0123456789abcdef"[value % base];
  }
  put(before);
  while (count > 0) put_char(digits[--count]);
}

#define NAMED(signal, code) {signal, code, #code}

// The signals have the code 0 here, and the codes that any signal can have, the signal 0.
static const char* name_of(int signal, int code) {
  static const struct {
    int signal;
    int code;
    const char* name;
  } kNames[] = {
      {SIGSEGV, 0, "SIGSEGV"},      {SIGBUS, 0, "SIGBUS"},
      {SIGILL, 0, "SIGILL"},        {SIGFPE, 0, "SIGFPE"},
      {SIGABRT, 0, "SIGABRT"},      {SIGTRAP, 0, "SIGTRAP"},
      {SIGSYS, 0, "SIGSYS"},        NAMED(0, SI_USER),
      NAMED(0, SI_QUEUE),           NAMED(0, SI_TKILL),
      NAMED(0, SI_KERNEL),          NAMED(SIGSEGV, SEGV_MAPERR),
      NAMED(SIGSEGV, SEGV_ACCERR),  {SIGSEGV, 8, "SEGV_MTEAERR"},
      {SIGSEGV, 9, "SEGV_MTESERR"}, NAMED(SIGBUS, BUS_ADRALN),
      NAMED(SIGBUS, BUS_ADRERR),    NAMED(SIGBUS, BUS_OBJERR),
      NAMED(SIGILL, ILL_ILLOPC),    NAMED(SIGILL, ILL_ILLOPN),
      NAMED(SIGFPE, FPE_INTDIV),    NAMED(SIGFPE, FPE_INTOVF),
      NAMED(SIGFPE, FPE_FLTDIV),    NAMED(SIGTRAP, TRAP_BRKPT),
      {SIGSYS, 1, "SYS_SECCOMP"},
  };
  for (size_t i = 0; i < sizeof kNames / sizeof kNames[0]; ++i) {
    if (kNames[i].signal == signal && kNames[i].code == code) return kNames[i].name;
  }
  return "?";
}

// These lines are a tombstone's. The first newline ends a record that was cut short.
static void put_heading(const siginfo_t* signal) {
  put("\nbegin telesym crash record, version 1\nABI: '");
  put(telesym_this_machine.name);
  put_number("'\npid: ", (uint64_t)getpid(), 10, 1);
  put_number(", tid: ", (uint64_t)syscall(SYS_gettid), 10, 1);
  char thread[17] = {0};
  if (prctl(PR_GET_NAME, thread) == 0 && thread[0] != '\0') put(", name: ");
  put_name(thread);

  int64_t code = signal->si_code;
  bool specific = code > 0 && code != SI_KERNEL;
  put_number("\nsignal ", (uint64_t)signal->si_signo, 10, 1);
  put(" (");
  put(name_of(signal->si_signo, 0));
  put_number(code < 0 ? "), code -" : "), code ", (uint64_t)(code < 0 ? -code : code), 10, 1);
  put(" (");
  put(name_of(specific ? signal->si_signo : 0, signal->si_code));
  put(")");
  if (specific) put_number(", fault addr 0x", (uintptr_t)signal->si_addr, 16, 1);
  put("\n");
}

static void put_frame(size_t number, uintptr_t pc, const telesym_crash_code* code) {
  put_number("#", number, 10, 2);
  put_number(number == 0 ? " exact 0x" : " return 0x", pc - (code != NULL ? code->bias : 0), 16, 1);
  if (code == NULL || !code->is_module) {
    put(" no-module");
  } else {
    put(code->id_size == 0 ? " no-id" : code->hashed ? " htl:" : " ");
    for (size_t i = 0; i < code->id_size; ++i) put_number("", code->id[i], 16, 2);
    if (code->offset != 0) put_number(" offset 0x", code->offset, 16, 1);
  }
  put(" \"");
  if (code != NULL) put_name(code->path);
  put("\"\n");
}

void telesym_crash_record_write(int fd, const siginfo_t* signal, const void* context) {
  out.fd = fd;
  out.size = 0;
  put_heading(signal);
  telesym_crash_memory_open();
  telesym_walk walk;
  telesym_walk_start(&walk, signal, context);
  for (size_t number = 0; telesym_this_machine.has_pc && number < kMaxFrames; ++number) {
    put_frame(number, walk.registers.pc, walk.code);
    if (!telesym_walk_next(&walk)) break;
  }
  put("end telesym crash record, ");
  put(walk.complete ? "complete\n" : "unfinished\n");
  flush();
  telesym_crash_memory_close();
}
