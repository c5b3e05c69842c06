// As host.c, for a machine that runs 32-bit x86 programs but has no libc for them.

extern const char marker[];

enum { kExit = 1, kRead = 3, kWrite = 4 };

static void call_kernel(int number, int fd, void* bytes, int size) {
  __asm__ volatile("int $0x80" : "+a"(number) : "b"(fd), "c"(bytes), "d"(size) : "memory");
}

void _start(void) {
  unsigned long long address = (unsigned long)marker;
  call_kernel(kWrite, 1, &address, sizeof address);
  call_kernel(kRead, 0, &address, 1);
  call_kernel(kExit, 0, 0, 0);
}
