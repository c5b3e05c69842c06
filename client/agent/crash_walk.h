// Walks the stack of a thread from its signal handler, and stops sooner than give a false frame.

#ifndef CLIENT_AGENT_CRASH_WALK_H_
#define CLIENT_AGENT_CRASH_WALK_H_

#include "client/agent/crash_machine.h"

typedef struct {
  // Of the current frame. Past the first, the pc is a return address.
  telesym_registers registers;
  // What holds the pc. Only the first frame can have none.
  const telesym_crash_code* code;
  // Once there is no next frame: whether the walk reached the thread's start, and missed no frame.
  bool complete;

  // The signal's, as long as the current frame is the first.
  const void* context;
  // The part of the stack that is yet to be walked.
  uintptr_t low;
  uintptr_t high;
  bool may_have_skipped;
} telesym_walk;

// Starts at the interrupted instruction. Call both while crash_memory.h is open.
void telesym_walk_start(telesym_walk* walk, const siginfo_t* signal, const void* context);
bool telesym_walk_next(telesym_walk* walk);

#endif  // CLIENT_AGENT_CRASH_WALK_H_
