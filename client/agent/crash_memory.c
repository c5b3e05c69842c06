#define _GNU_SOURCE

#include "client/agent/crash_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/agent/maps_line.h"

// Two for the pipe, and one for the mappings or a module's file.
enum { kDescriptors = 3 };

static int spares[kDescriptors] = {-1, -1, -1};
static struct stat spare_identity;

// The kernel reads memory into a pipe without faulting. Sandboxes and emulators that lack
// process_vm_readv allow this, and so does a process that may not open /proc/self/mem.
static int probe[2] = {-1, -1};

static struct {
  int fd;
  size_t next;
  size_t size;
  char text[4096];
  char line[PATH_MAX + 128];
} maps;

static bool maps_are_open;

void telesym_crash_memory_reserve(void) {
  if (pipe2(spares, O_CLOEXEC) != 0) return;
  spares[2] = fcntl(spares[0], F_DUPFD_CLOEXEC, 0);
  fstat(spares[0], &spare_identity);
}

// The program may have closed a spare, and opened something else under its number.
static void release_spares(void) {
  for (size_t i = 0; i < kDescriptors; ++i) {
    struct stat now;
    if (spares[i] >= 0 && fstat(spares[i], &now) == 0 && now.st_dev == spare_identity.st_dev &&
        now.st_ino == spare_identity.st_ino) {
      close(spares[i]);
    }
    spares[i] = -1;
  }
}

void telesym_crash_memory_open(void) {
  release_spares();
  if (pipe2(probe, O_CLOEXEC | O_NONBLOCK) != 0) probe[0] = probe[1] = -1;
}

void telesym_crash_memory_close(void) {
  telesym_crash_maps_close();
  for (size_t i = 0; i < 2; ++i) {
    if (probe[i] >= 0) close(probe[i]);
    probe[i] = -1;
  }
  // An earlier handler may yet recover from this signal.
  telesym_crash_memory_reserve();
}

bool telesym_crash_read(uintptr_t address, void* out, size_t size) {
  ssize_t copied = write(probe[1], (const void*)address, size);
  return copied > 0 && read(probe[0], out, (size_t)copied) == (ssize_t)size;
}

void telesym_crash_maps_close(void) {
  if (maps_are_open) close(maps.fd);
  maps_are_open = false;
}

static bool read_text(void) {
  ssize_t got = TEMP_FAILURE_RETRY(read(maps.fd, maps.text, sizeof maps.text));
  maps.next = 0;
  maps.size = got > 0 ? (size_t)got : 0;
  return got > 0;
}

static bool open_maps(const char* path) {
  telesym_crash_maps_close();
  maps.fd = open(path, O_RDONLY | O_CLOEXEC);
  maps_are_open = maps.fd >= 0;
  return maps_are_open && read_text();
}

void telesym_crash_maps_rewind(void) {
  // The first is empty once the main thread has exited. Emulators get only the first right.
  if (!open_maps("/proc/self/maps")) open_maps("/proc/thread-self/maps");
}

// Drops the end of a line that is too long.
static bool read_line(void) {
  for (size_t length = 0; maps_are_open;) {
    if (maps.next == maps.size && !read_text()) break;
    char c = maps.text[maps.next++];
    if (c == '\n') {
      maps.line[length] = '\0';
      return true;
    }
    if (length < sizeof maps.line - 1) maps.line[length++] = c;
  }
  return false;
}

bool telesym_crash_maps_next(telesym_crash_mapping* mapping) {
  while (read_line()) {
    const char* permissions;
    mapping->where.name = telesym_maps_line_parse(maps.line, &mapping->where, &permissions);
    if (mapping->where.name == NULL) continue;
    mapping->readable = permissions[0] == 'r';
    mapping->writable = permissions[1] == 'w';
    mapping->executable = permissions[2] == 'x';
    return true;
  }
  return false;
}
