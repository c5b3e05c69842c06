#define _GNU_SOURCE

#include "client/agent/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static telesym_error open_folder(const char* path, bool is_self, telesym_process* process) {
  process->is_self = is_self;
  process->folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (process->folder >= 0) return TELESYM_OK;
  telesym_error error = telesym_error_from_errno(errno);
  if (error == TELESYM_ERROR_NO_PROCESS && access("/proc/self", F_OK) != 0) {
    return TELESYM_ERROR_NO_PROCFS;
  }
  return error;
}

// /proc/self is the main thread, and shows no mappings once that has exited. /proc/thread-self has
// no map_files, but it links to "PID/task/TID", and /proc/TID has everything.
static telesym_error open_self(telesym_process* process) {
  char link[64] = "";
  bool linked = readlink("/proc/thread-self", link, sizeof link - 1) > 0;
  const char* thread = linked ? strrchr(link, '/') : NULL;
  char path[80];
  snprintf(path, sizeof path, "/proc%s", thread != NULL ? thread : "/self");
  return open_folder(path, true, process);
}

telesym_error telesym_process_open(pid_t pid, telesym_process* process) {
  if (pid == TELESYM_SELF || pid == getpid()) return open_self(process);
  char path[32];
  snprintf(path, sizeof path, "/proc/%d", (int)pid);
  return open_folder(path, false, process);
}

void telesym_process_close(telesym_process* process) { telesym_close(process->folder); }

telesym_error telesym_error_from_errno(int number) {
  switch (number) {
    case ENOENT:
    case ESRCH:
      return TELESYM_ERROR_NO_PROCESS;
    case EACCES:
    case EPERM:
      return TELESYM_ERROR_PERMISSION_DENIED;
    case ENOMEM:
      return TELESYM_ERROR_OUT_OF_MEMORY;
    default:
      return TELESYM_ERROR_SYSTEM;
  }
}

telesym_error telesym_exhaustion_from_errno(int number) {
  bool exhausted = number == EMFILE || number == ENFILE || number == ENOMEM;
  return exhausted ? telesym_error_from_errno(number) : TELESYM_OK;
}

void telesym_close(int fd) {
  int saved = errno;
  if (fd >= 0) close(fd);
  errno = saved;
}
