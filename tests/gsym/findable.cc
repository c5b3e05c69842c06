// Functions that go by several names, and names that several functions go by.
#include <string>

#include "../fixtures/include/probe.h"

namespace demo {

NOINLINE int leaf(int x) { return sink + x; }
NOINLINE int leaf(const char* x) { return sink + *x; }
NOINLINE int leaflet(int x) { return sink - x; }
NOINLINE std::string label() { return sink != 0 ? "a" : "b"; }

template <typename T>
NOINLINE T twice(T x) {
  return x * sink;
}
template int twice(int);
template long twice(long);

struct Left {
  virtual void Lean() {}
};
struct Right {
  virtual void Turn() {}
};
struct Both : Left, Right {
  Both();
  void Turn() override;
  int operator()(int x) const;
};
Both::Both() { sink = 1; }
NOINLINE void Both::Turn() { sink = 2; }
int Both::operator()(int x) const { return x ^ sink; }

namespace {
__attribute__((noipa)) int hidden(int x) { return x | sink; }
}  // namespace

}  // namespace demo

extern "C" {
NOINLINE static int cloned(int x, int factor) { return x * factor + sink; }

__attribute__((noipa)) static int twin(int x) { return x + sink + 1; }

int real(int x) { return x + sink + 2; }
int other_name(int) __attribute__((alias("real")));

static auto choose() { return real; }
int chosen(int) __attribute__((ifunc("choose")));
}

int main() { return cloned(sink, 7) + cloned(sink + 1, 7) + demo::hidden(sink) + twin(sink); }
