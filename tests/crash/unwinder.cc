// Runs a library from an APK, and prints the stack of its callback as Android's unwinder has it.
//
//   unwinder APK OFFSET

#include <backtrace/Backtrace.h>
#include <fcntl.h>

#include <cstdio>
#include <cstdlib>
#include <memory>

#include "tests/apk/run_library.h"

static void PrintStack() {
  const std::unique_ptr<Backtrace> stack(
      Backtrace::Create(BACKTRACE_CURRENT_PROCESS, BACKTRACE_CURRENT_THREAD));
  stack->Unwind(0);
  for (size_t i = 0; i < stack->NumFrames(); ++i) puts(stack->FormatFrameData(i).c_str());
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  run_library(open(argv[1], O_RDONLY), strtol(argv[2], nullptr, 0), PrintStack);
}
