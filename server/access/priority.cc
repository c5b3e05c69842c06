#include "server/access/priority.h"

#include <linux/sched.h>
#include <linux/sched/types.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace telesym {
namespace {

// Any lower, and a busy machine would leave a conversion next to nothing.
constexpr int kNiceness = 10;
// Since Linux 6.12, a thread that wakes takes the core at once from one with a longer time slice.
// Niceness alone lets the running thread finish its slice.
constexpr int kSliceNanoseconds = 10'000'000;

}  // namespace

void GiveWayToLookups() {
  sched_attr attributes = {};
  attributes.size = sizeof attributes;
  attributes.sched_policy = SCHED_BATCH;
  attributes.sched_nice = kNiceness;
  attributes.sched_runtime = kSliceNanoseconds;
  // Some containers refuse the call.
  if (syscall(SYS_sched_setattr, 0, &attributes, 0) != 0) setpriority(PRIO_PROCESS, 0, kNiceness);
}

}  // namespace telesym
