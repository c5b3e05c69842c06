// libFuzzer's entry points. TELESYM_FUZZ_TARGET names the target.

#include <sys/time.h>
#include <unistd.h>

#include <csignal>

#include "tests/fuzz/targets.h"

namespace {

// libFuzzer's own limit is on wall time, which says little on a busy machine.
constexpr time_t kCpuSecondsForAnInput = 1;

telesym::fuzz::Target target;

void LimitCpuTime(time_t seconds) {
  const itimerval timer = {.it_interval = {}, .it_value = {.tv_sec = seconds, .tv_usec = 0}};
  setitimer(ITIMER_PROF, &timer, nullptr);
}

void ReportSlowInput(int /*signal*/) {
  constexpr char kMessage[] = "broken promise: the input takes too much CPU time\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage, sizeof kMessage - 1);
  std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  target = telesym::fuzz::FindTarget(absl::NullSafeStringView(std::getenv("TELESYM_FUZZ_TARGET")));
  std::signal(SIGPROF, ReportSlowInput);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  LimitCpuTime(kCpuSecondsForAnInput);
  target({data, size});
  LimitCpuTime(0);
  return 0;
}
