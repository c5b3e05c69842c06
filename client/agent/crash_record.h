// Writes the crash record that docs/agent.md describes.

#ifndef CLIENT_AGENT_CRASH_RECORD_H_
#define CLIENT_AGENT_CRASH_RECORD_H_

#include <signal.h>

// Describes the calling thread. Async-signal-safe, for one thread at a time, with signals blocked.
void telesym_crash_record_write(int fd, const siginfo_t* signal, const void* context);

#endif  // CLIENT_AGENT_CRASH_RECORD_H_
