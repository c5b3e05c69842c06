#define _GNU_SOURCE

#include "client/agent/maps_text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "client/agent/array.h"
#include "client/agent/maps_line.h"

enum { kReadSize = 16384 };

static telesym_error read_all(int fd, char** text) {
  if (lseek(fd, 0, SEEK_SET) < 0) return telesym_error_from_errno(errno);
  size_t size = 0;
  size_t capacity = 0;
  for (;;) {
    char* grown = telesym_reserve(*text, &capacity, size + kReadSize + 1, 1);
    if (grown == NULL) return TELESYM_ERROR_OUT_OF_MEMORY;
    *text = grown;
    ssize_t got = TEMP_FAILURE_RETRY(read(fd, *text + size, kReadSize));
    if (got < 0) return telesym_error_from_errno(errno);
    if (got == 0) break;
    size += (size_t)got;
  }
  (*text)[size] = '\0';

  // The text just stops when the process exits, so only a further read shows that it was whole.
  char first;
  ssize_t got = TEMP_FAILURE_RETRY(pread(fd, &first, 1, 0));
  if (got < 0) return telesym_error_from_errno(errno);
  return got == 0 ? TELESYM_ERROR_NO_PROCESS : TELESYM_OK;
}

// The kernel writes a newline as \012 but does not escape a backslash, so the text is ambiguous.
// The link in map_files is not, and reading it takes no more privilege than reading the text.
static void restore_newlines(const telesym_process* process, const telesym_mapping* mapping,
                             char* name) {
  if (strstr(name, "\\012") == NULL) return;
  char link[64];
  char exact[PATH_MAX];
  snprintf(link, sizeof link, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
  ssize_t exact_size = readlinkat(process->folder, link, exact, sizeof exact);
  ssize_t size = 0;
  for (const char* from = name; *from != '\0'; ++size) {
    bool literal = size < exact_size && exact[size] == '\\';
    if (!literal && strncmp(from, "\\012", 4) == 0) {
      name[size] = '\n';
      from += 4;
    } else {
      name[size] = *from++;
    }
  }
  name[size] = '\0';
}

static telesym_error append(telesym_maps_text* snapshot, size_t* capacity,
                            const telesym_mapping* mapping) {
  // The text comes in pieces. If mappings change between two, lines overlap; the later is newer.
  while (snapshot->count > 0 && snapshot->mappings[snapshot->count - 1].end > mapping->start) {
    telesym_mapping* last = &snapshot->mappings[snapshot->count - 1];
    if (last->start < mapping->start) {
      last->end = mapping->start;
    } else {
      --snapshot->count;
    }
  }
  telesym_mapping* grown =
      telesym_reserve(snapshot->mappings, capacity, snapshot->count + 1, sizeof *grown);
  if (grown == NULL) return TELESYM_ERROR_OUT_OF_MEMORY;
  snapshot->mappings = grown;
  grown[snapshot->count++] = *mapping;
  return TELESYM_OK;
}

telesym_error telesym_maps_text_read(const telesym_process* process, int fd,
                                     telesym_maps_text* snapshot) {
  telesym_error error = read_all(fd, &snapshot->text);
  size_t capacity = 0;
  char* rest = snapshot->text;
  while (error == TELESYM_OK && rest != NULL && *rest != '\0') {
    telesym_mapping mapping;
    const char* permissions;
    char* name = telesym_maps_line_parse(strsep(&rest, "\n"), &mapping, &permissions);
    if (name == NULL) {
      errno = EBADMSG;
      return TELESYM_ERROR_SYSTEM;
    }
    // This page is the kernel's, and PROCMAP_QUERY does not report it.
    if (strcmp(name, "[vsyscall]") == 0) continue;
    restore_newlines(process, &mapping, name);
    mapping.name = name;
    error = append(snapshot, &capacity, &mapping);
  }
  return error;
}

telesym_mapping telesym_maps_text_next(const telesym_maps_text* snapshot, uint64_t address) {
  size_t low = 0;
  size_t high = snapshot->count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (snapshot->mappings[middle].end > address) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low < snapshot->count ? snapshot->mappings[low] : TELESYM_NO_MAPPING;
}

void telesym_maps_text_clear(telesym_maps_text* snapshot) {
  free(snapshot->text);
  free(snapshot->mappings);
  *snapshot = (telesym_maps_text){0};
}
