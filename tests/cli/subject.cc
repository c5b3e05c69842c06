// Prints three of its own addresses, then waits for its input to end. Tests find lines by their @.

#include <cstdio>
#include <cstdlib>

namespace demo {

volatile int sink;

[[gnu::noipa]] int Leaf(int value) { return value * 3; }  // @leaf

[[gnu::noipa]] void Report() {
  std::printf("%p %p %p\n", reinterpret_cast<void*>(&Leaf), __builtin_return_address(0),
              std::malloc(1));
  std::fflush(stdout);
  std::getchar();
}

[[gnu::always_inline]] inline void Inner() {
  Report();  // @inner
}

[[gnu::noipa]] void Outer() {
  Inner();   // @outer
  sink = 1;  // @after
}

}  // namespace demo

int main() { demo::Outer(); }
