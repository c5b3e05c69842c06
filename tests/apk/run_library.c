#define _GNU_SOURCE

#include "tests/apk/run_library.h"

#include <err.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

char* map_bytes(char* at, size_t size, int protection, int fd, off_t offset) {
  int flags = MAP_PRIVATE | (at != NULL ? MAP_FIXED : 0) | (fd < 0 ? MAP_ANONYMOUS : 0);
  char* start = mmap(at, size, protection, flags, fd, offset);
  if (start == MAP_FAILED) err(1, "mmap");
  return start;
}

void run_library(int apk, off_t start, void (*callback)(void)) {
  struct {
    ElfW(Ehdr) file;
    ElfW(Phdr) segments[16];
  } headers;
  if (pread(apk, &headers, sizeof headers, start) != sizeof headers) err(1, "pread");
  const ElfW(Phdr)* end = headers.segments + headers.file.e_phnum;
  size_t span = 0;
  for (const ElfW(Phdr)* segment = headers.segments; segment < end; ++segment) {
    if (segment->p_type == PT_LOAD) span = segment->p_vaddr + segment->p_memsz;
  }
  char* base = map_bytes(NULL, span, PROT_NONE, -1, 0);
  for (const ElfW(Phdr)* segment = headers.segments; segment < end; ++segment) {
    if (segment->p_type != PT_LOAD) continue;
    size_t slack = segment->p_vaddr % getpagesize();
    int protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0) |
                     (segment->p_flags & PF_W ? PROT_WRITE : 0);
    map_bytes(base + segment->p_vaddr - slack, segment->p_filesz + slack, protection, apk,
              start + segment->p_offset - slack);
  }
  ((void (*)(void (*)(void)))(base + headers.file.e_entry))(callback);
}
