// A chain of calls from step9 down to step0, which the file has in rising order of address.
//
//   EDIT=N   makes stepN longer, which moves the code above it
//   SWAP     has step6 call `decoy` instead, and moves nothing
//   RENAME   gives step4 another name
//   NUMBER   is a constant in step0
//   LINE     moves the line numbers from step7 on

#ifndef EDIT
#define EDIT -1
#endif
#ifndef NUMBER
#define NUMBER 11
#endif
#ifdef RENAME
#define step4 renamed
#endif

volatile int sink;

#define WORK(count) \
  _Pragma("clang loop unroll(full)") for (int i = 0; i < (count); ++i) sink = x + i
#define STEP(n, callee)                          \
  __attribute__((noinline)) int step##n(int x) { \
    WORK(3 + n * n % 7 + (EDIT == n ? 9 : 0));   \
    x = callee(x + n);                           \
    WORK(4 + n);                                 \
    return x;                                    \
  }

__attribute__((noinline)) int step0(int x) {
  WORK(8);
  return sink ^ NUMBER;
}
int other_name(int x) __attribute__((alias("step0")));

__attribute__((noinline)) int decoy(int x) {
  WORK(6);
  return sink;
}

#ifdef __i386__
// Here no tail call goes through the PLT.
__attribute__((visibility("hidden"))) int step2(int x);
#endif

STEP(1, step0)
STEP(2, step1)

// It leaves no frame.
__attribute__((noinline)) int by_tail_call(int x) { return step2(x); }

STEP(3, by_tail_call)
#ifdef RENAME
__attribute__((noinline)) int renamed(int x) {
  WORK(5);
  x = step3(x + 4);
  WORK(8);
  return x;
}
#else
STEP(4, step3)
#endif
STEP(5, step4)
#ifdef SWAP
STEP(6, decoy)
#else
STEP(6, step5)
#endif
#ifdef LINE
#line 700
#endif
STEP(7, step6)
STEP(8, step7)
STEP(9, step8)

int main(void) { return 0; }
