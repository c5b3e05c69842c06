// The names and sentences for errors and reasons.

#include "client/agent/telesym_agent.h"

const char* telesym_error_message(telesym_error error) {
  switch (error) {
    case TELESYM_OK:
      return "no error";
    case TELESYM_ERROR_INVALID_ARGUMENT:
      return "invalid argument; check the PID, the pointers, the address kind, the flags and the "
             "file descriptor";
    case TELESYM_ERROR_NO_PROCESS:
      return "no such process; check the PID, and that it has not exited and is not a kernel "
             "thread";
    case TELESYM_ERROR_PERMISSION_DENIED:
      return "permission to read the process's mappings was denied; run as its user, or with "
             "CAP_SYS_PTRACE";
    case TELESYM_ERROR_OUT_OF_MEMORY:
      return "out of memory; try a smaller batch of addresses";
    case TELESYM_ERROR_NO_PROCFS:
      return "/proc is not mounted; mount it with: mount -t proc proc /proc";
    case TELESYM_ERROR_SYSTEM:
      return "a system call failed while reading the process; check the limit on open files";
  }
  return "unknown error";
}

const char* telesym_reason_name(telesym_reason reason) {
  switch (reason) {
    case TELESYM_REASON_OK:
      return "OK";
    case TELESYM_REASON_UNMAPPED:
      return "UNMAPPED";
    case TELESYM_REASON_ANONYMOUS:
      return "ANONYMOUS";
    case TELESYM_REASON_NOT_ELF:
      return "NOT_ELF";
    case TELESYM_REASON_UNREADABLE:
      return "UNREADABLE";
    case TELESYM_REASON_NO_ID:
      return "NO_ID";
  }
  return "UNKNOWN";
}

const char* telesym_reason_message(telesym_reason reason) {
  switch (reason) {
    case TELESYM_REASON_OK:
      return "the address is in a module";
    case TELESYM_REASON_UNMAPPED:
      return "nothing is mapped at the address; check that it came from this run of this process";
    case TELESYM_REASON_ANONYMOUS:
      return "the address is in memory with no file, such as a heap, a stack or generated code";
    case TELESYM_REASON_NOT_ELF:
      return "the address is in a file that is not an ELF program or library, nor an APK";
    case TELESYM_REASON_UNREADABLE:
      return "the mapped file's headers could not be read from disk or from memory; try as root";
    case TELESYM_REASON_NO_ID:
      return "the module has no build ID and its file could not be opened; link it with "
             "-Wl,--build-id, or run as root";
  }
  return "unknown reason";
}
