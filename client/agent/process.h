// A process's folder in /proc.

#ifndef CLIENT_AGENT_PROCESS_H_
#define CLIENT_AGENT_PROCESS_H_

#include <stdbool.h>

#include "client/agent/telesym_agent.h"

typedef struct {
  // Files opened through this never belong to a later process with the same PID.
  int folder;
  bool is_self;
} telesym_process;

// `pid` may be TELESYM_SELF.
telesym_error telesym_process_open(pid_t pid, telesym_process* process);

void telesym_process_close(telesym_process* process);

// The error for a failed call on a file in a process's folder.
telesym_error telesym_error_from_errno(int number);

// An error if `number` means that the caller ran out of something, and else TELESYM_OK. Such a
// failure says nothing about the file being opened, so it must not become an address's reason.
telesym_error telesym_exhaustion_from_errno(int number);

// Closes `fd` unless it is negative, and keeps errno.
void telesym_close(int fd);

#endif  // CLIENT_AGENT_PROCESS_H_
