#define _GNU_SOURCE

#include "client/agent/crash_handler.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>
#include <unistd.h>

#include "client/agent/crash_record.h"

enum { kWaitMilliseconds = 5, kMaxWaits = 2000 };

static const int kSignals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};

// By signal number.
static struct sigaction earlier[NSIG];
static atomic_int output;
// The process's ID while one of its threads writes. A child of fork inherits a lock that is free.
static atomic_int writer;

static bool lock(void) {
  int self = getpid();
  for (int i = 0; i < kMaxWaits; ++i) {
    if (atomic_exchange(&writer, self) != self) return true;
    poll(NULL, 0, kWaitMilliseconds);
  }
  return false;
}

static void reset(int number) {
  sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}

static bool is_bad_access(int number, int code) {
  return (number == SIGSEGV && (code == SEGV_MAPERR || code == SEGV_ACCERR)) ||
         (number == SIGBUS && (code == BUS_ADRALN || code == BUS_ADRERR || code == BUS_OBJERR));
}

// The signal arrives when the handler returns, so a core file has the crash's own registers. A bad
// access happens again by itself, and qemu-user would take a copy for a fault of its own.
static void die_on_return(int number, siginfo_t* signal) {
  reset(number);
  if (is_bad_access(number, signal->si_code)) return;
  if (syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number, signal) != 0) {
    raise(number);
  }
}

// Does what the kernel would have done for that handler.
static void call_earlier(int number, siginfo_t* signal, ucontext_t* context) {
  const struct sigaction* action = &earlier[number];
  sigset_t mask;
  sigemptyset(&mask);
  for (int other = 1; other < NSIG; ++other) {
    if (sigismember(&context->uc_sigmask, other) == 1 ||
        sigismember(&action->sa_mask, other) == 1) {
      sigaddset(&mask, other);
    }
  }
  if ((action->sa_flags & SA_NODEFER) == 0) sigaddset(&mask, number);
  if ((action->sa_flags & SA_RESETHAND) != 0) reset(number);
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
  if ((action->sa_flags & SA_SIGINFO) != 0) {
    action->sa_sigaction(number, signal, context);
  } else {
    action->sa_handler(number);
  }
}

static void handle(int number, siginfo_t* signal, void* context) {
  // A fault cannot be ignored, and abort() goes on to end the process if its signal is.
  bool ignored = earlier[number].sa_handler == SIG_IGN && signal->si_code <= 0;
  if (ignored && (number != SIGABRT || signal->si_pid != getpid())) return;
  bool handled = earlier[number].sa_handler != SIG_IGN && earlier[number].sa_handler != SIG_DFL;

  int saved_errno = errno;
  bool locked = lock();
  if (locked) telesym_crash_record_write(atomic_load(&output), signal, context);
  // If the process is about to end, other threads had better not start a record.
  if (!ignored && !handled) {
    die_on_return(number, signal);
  } else if (locked) {
    atomic_store(&writer, 0);
  }
  errno = saved_errno;
  if (handled) call_earlier(number, signal, context);
}

void telesym_crash_handler_set_output(int fd) { atomic_store(&output, fd); }

void telesym_crash_handler_attach(void) {
  struct sigaction action = {.sa_sigaction = handle,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
  sigfillset(&action.sa_mask);
  for (size_t i = 0; i < sizeof kSignals / sizeof kSignals[0]; ++i) {
    // In two steps, since another thread may crash before one call has stored the earlier action.
    sigaction(kSignals[i], NULL, &earlier[kSignals[i]]);
    sigaction(kSignals[i], &action, NULL);
  }
}
