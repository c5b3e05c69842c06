// The demo's subject: a calculator that, asked to divide by zero, prints its return addresses and
// waits to be inspected.

#include <execinfo.h>

#include <cstdio>
#include <cstdlib>

namespace calc {

// Where main returns to. The frames from there on are libc's, whose symbols the demo does not
// upload.
void* stack_bottom;

[[noreturn, gnu::noinline]] void Fault() {
  void* stack[64];
  const int depth = backtrace(stack, 64);
  for (int i = 0; i < depth && stack[i] != stack_bottom; ++i) std::printf("%p\n", stack[i]);
  std::fclose(stdout);
  std::getchar();
  std::_Exit(EXIT_FAILURE);
}

inline long Divide(long dividend, long divisor) {
  if (divisor == 0) Fault();
  return dividend / divisor;
}

class Parser {
 public:
  explicit Parser(const char* text) : next_(text) {}

  [[gnu::noinline]] long Sum() {
    long value = Product();
    while (true) {
      if (Take('+')) {
        value += Product();
      } else if (Take('-')) {
        value -= Product();
      } else {
        return value;
      }
    }
  }

 private:
  long Product() {
    long value = Atom();
    while (true) {
      if (Take('*')) {
        value *= Atom();
      } else if (Take('/')) {
        value = Divide(value, Atom());
      } else {
        return value;
      }
    }
  }

  long Atom() {
    if (Take('(')) {
      const long value = Sum();
      Take(')');
      return value;
    }
    char* end = nullptr;
    const long value = std::strtol(next_, &end, 10);
    next_ = end;
    return value;
  }

  bool Take(char symbol) {
    while (*next_ == ' ') ++next_;
    if (*next_ != symbol) return false;
    ++next_;
    return true;
  }

  const char* next_;
};

inline long Evaluate(const char* text) { return Parser(text).Sum(); }

}  // namespace calc

int main(int argc, char** argv) {
  calc::stack_bottom = __builtin_return_address(0);
  for (int i = 1; i < argc; ++i) std::printf("%ld\n", calc::Evaluate(argv[i]));
}
