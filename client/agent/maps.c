#define _GNU_SOURCE

#include "client/agent/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

// The argument of PROCMAP_QUERY, which headers older than Linux 6.11 lack.
typedef struct {
  uint64_t size;
  uint64_t flags;
  uint64_t address;
  uint64_t start;
  uint64_t end;
  uint64_t protection;
  uint64_t page_size;
  uint64_t file_offset;
  uint64_t inode;
  uint32_t device_major;
  uint32_t device_minor;
  uint32_t name_size;
  uint32_t build_id_size;
  uint64_t name_address;
  uint64_t build_id_address;
} procmap_query;

_Static_assert(sizeof(procmap_query) == 104, "the size is part of the ioctl's number");

#define QUERY_IOCTL _IOWR('f', 17, procmap_query)

enum { kCoveringOrNext = 0x10 };

// Returns 0 or an errno value. The kernel's build ID is of no use if the segments are read anyway.
static int query_kernel(telesym_maps* maps, uint64_t address, telesym_mapping* mapping) {
  *mapping = TELESYM_NO_MAPPING;
  procmap_query query = {
      .size = sizeof query,
      .flags = kCoveringOrNext,
      .address = address,
      .name_size = sizeof maps->name,
      .name_address = (uintptr_t)maps->name,
  };
  if (maps->want_build_id) {
    query.build_id_size = sizeof maps->build_id;
    query.build_id_address = (uintptr_t)maps->build_id;
  }
  maps->build_id_size = 0;
  if (TEMP_FAILURE_RETRY(ioctl(maps->fd, QUERY_IOCTL, &query)) != 0) {
    return errno == ENOENT ? 0 : errno;
  }
  // A 32-bit kernel drops the top half of the address.
  if (query.end <= address) return 0;
  maps->build_id_size = query.build_id_size;
  *mapping = (telesym_mapping){
      .start = query.start,
      .end = query.end,
      .file_offset = query.file_offset,
      .inode = query.inode,
      .device_major = query.device_major,
      .device_minor = query.device_minor,
      .name = query.name_size > 0 ? maps->name : "",
  };
  return 0;
}

telesym_error telesym_maps_open(telesym_process* process, bool force_text, telesym_maps* maps) {
  *maps = (telesym_maps){.process = process, .use_text = force_text};
  maps->fd = openat(process->folder, "maps", O_RDONLY | O_CLOEXEC);
  return maps->fd >= 0 ? TELESYM_OK : telesym_error_from_errno(errno);
}

bool telesym_maps_open_alone(pid_t pid, telesym_process* process, telesym_maps* maps) {
  char path[32];
  snprintf(path, sizeof path, "/proc/%d/maps", (int)pid);
  *process = (telesym_process){.folder = -1};
  *maps = (telesym_maps){.process = process, .deferred_pid = pid};
  maps->fd = open(path, O_RDONLY | O_CLOEXEC);
  return maps->fd >= 0;
}

telesym_error telesym_maps_need_process(telesym_maps* maps) {
  if (maps->deferred_pid == 0) return TELESYM_OK;
  telesym_error error = telesym_process_open(maps->deferred_pid, maps->process);
  maps->deferred_pid = 0;
  if (error != TELESYM_OK) return error;
  // If the maps' process still runs, the folder is not that of a later one with its PID.
  procmap_query query = {.size = sizeof query, .flags = kCoveringOrNext};
  bool ended = ioctl(maps->fd, QUERY_IOCTL, &query) != 0 && errno == ESRCH;
  return ended ? TELESYM_ERROR_NO_PROCESS : TELESYM_OK;
}

telesym_error telesym_maps_next(telesym_maps* maps, uint64_t address, telesym_mapping* mapping) {
  if (!maps->use_text) {
    int number = query_kernel(maps, address, mapping);
    if (number == 0) return TELESYM_OK;
    if (number == ESRCH) return TELESYM_ERROR_NO_PROCESS;
    // Besides an old kernel (ENOTTY), the text gets past a path longer than PATH_MAX and a
    // sandbox that filters ioctls.
    maps->use_text = true;
  }
  if (maps->snapshot.text == NULL) {
    telesym_error error = telesym_maps_need_process(maps);
    if (error != TELESYM_OK) return error;
    error = telesym_maps_text_read(maps->process, maps->fd, &maps->snapshot);
    if (error != TELESYM_OK) return error;
  }
  *mapping = telesym_maps_text_next(&maps->snapshot, address);
  return TELESYM_OK;
}

void telesym_maps_refresh(telesym_maps* maps) { telesym_maps_text_clear(&maps->snapshot); }

void telesym_maps_close(telesym_maps* maps) {
  telesym_maps_text_clear(&maps->snapshot);
  telesym_close(maps->fd);
}
