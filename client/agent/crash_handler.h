// The signal handler, apart from the calls that install it: this and all that it uses is
// async-signal-safe.

#ifndef CLIENT_AGENT_CRASH_HANDLER_H_
#define CLIENT_AGENT_CRASH_HANDLER_H_

void telesym_crash_handler_set_output(int fd);

// Takes over the signals of a crash. Call it once.
void telesym_crash_handler_attach(void);

#endif  // CLIENT_AGENT_CRASH_HANDLER_H_
