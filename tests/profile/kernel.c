// A kernel in outline: the sections that mark one, and a function to find.
#define IN(name) __attribute__((section(name), used))

IN("__param") int parameter = 2;
volatile int jiffies;

void schedule(void) { jiffies += 7; }

void arch_idle(void) { jiffies = 0; }

IN(".init.text") void start_kernel(void) { schedule(); }
