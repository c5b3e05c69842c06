// What a kernel has: code, code for booting, a weak function, data, and data for each CPU.

#define IN(name) __attribute__((section(name), used))

IN(".data..percpu") int cpu_number = 1;
IN("__param") int parameter = 2;
volatile int jiffies;

__attribute__((noinline)) static void update_clock(void) { jiffies += 7; }

__attribute__((weak)) void arch_idle(void) { jiffies = 0; }

void schedule(void) {
  update_clock();
  arch_idle();
}

IN(".init.text") void start_kernel(void) {
  for (;;) schedule();
}
