#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64

#include "client/agent/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

// A path that may lead to the mapped file.
typedef struct {
  int folder;
  const char* path;
  // Whether the path is resolved as the process sees the file system.
  bool through_process;
} candidate;

static bool stat_matches(const struct stat* status, const telesym_mapping* mapping) {
  return status->st_ino == mapping->inode && major(status->st_dev) == mapping->device_major &&
         minor(status->st_dev) == mapping->device_minor;
}

// On btrfs and overlayfs, stat and the maps give one file different numbers. Mapping the file here
// makes the kernel describe it in the same terms as the process's mapping.
static telesym_error maps_alike(int fd, bool use_text, const telesym_mapping* mapping,
                                bool* alike) {
  void* page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
  if (page == MAP_FAILED) return telesym_exhaustion_from_errno(errno);
  telesym_process self;
  telesym_maps maps;
  telesym_error error = telesym_process_open(TELESYM_SELF, &self);
  if (error == TELESYM_OK) error = telesym_maps_open(&self, use_text, &maps);
  if (error == TELESYM_OK) {
    telesym_mapping ours;
    error = telesym_maps_next(&maps, (uintptr_t)page, &ours);
    *alike = error == TELESYM_OK && telesym_same_file(&ours, mapping);
    telesym_maps_close(&maps);
  }
  telesym_process_close(&self);
  munmap(page, 1);
  return error == TELESYM_ERROR_OUT_OF_MEMORY || error == TELESYM_ERROR_SYSTEM ? error : TELESYM_OK;
}

static int reopen_for_reading(int handle) {
  char path[48];
  snprintf(path, sizeof path, "/proc/thread-self/fd/%d", handle);
  // O_NONBLOCK: do not wait for the holder of a lease.
  return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

static telesym_error try_candidate(const candidate* place, bool use_text,
                                   const telesym_mapping* mapping, telesym_mapped_file* file) {
  // The process decides what the path names. O_PATH looks at a FIFO or device without opening it.
  int handle = openat(place->folder, place->path, O_PATH | O_CLOEXEC);
  if (handle < 0) return telesym_exhaustion_from_errno(errno);
  struct stat status;
  bool regular = fstat(handle, &status) == 0 && S_ISREG(status.st_mode);
  bool proved = regular && stat_matches(&status, mapping);
  // Two snapshots can hold different files that map alike, so that proof is only good for a path
  // in the process's own view.
  if (!proved && !(regular && place->through_process)) {
    telesym_close(handle);
    return TELESYM_OK;
  }
  int fd = reopen_for_reading(handle);
  telesym_close(handle);
  if (fd < 0) return telesym_exhaustion_from_errno(errno);
  telesym_error error = proved ? TELESYM_OK : maps_alike(fd, use_text, mapping, &proved);
  if (!proved) {
    telesym_close(fd);
    return error;
  }
  file->fd = fd;
  file->size = (uint64_t)status.st_size;
  file->head_size = file->size < sizeof file->head ? (size_t)file->size : sizeof file->head;
  if (!telesym_read_at(fd, 0, file->head, file->head_size)) file->head_size = 0;
  return TELESYM_OK;
}

// Gives "", which opens nothing, if the path is too long.
static void path_under_root(const telesym_mapping* mapping, char path[PATH_MAX]) {
  if (snprintf(path, PATH_MAX, "root%s", mapping->name) >= PATH_MAX) path[0] = '\0';
}

// Compares names first, which spares a proof for each deleted library.
static bool is_executable(const telesym_process* process, const telesym_mapping* mapping,
                          char scratch[PATH_MAX]) {
  ssize_t size = readlinkat(process->folder, "exe", scratch, PATH_MAX - 1);
  if (size < 0) return false;
  scratch[size] = '\0';
  return strcmp(scratch, mapping->name) == 0;
}

telesym_error telesym_mapped_file_open(const telesym_maps* maps, const telesym_mapping* mapping,
                                       telesym_mapped_file* file) {
  file->fd = -1;
  int folder = maps->process->folder;
  char rooted[PATH_MAX];
  char link[64];
  path_under_root(mapping, rooted);
  snprintf(link, sizeof link, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
  const candidate places[] = {
      // Always right, but needs CAP_CHECKPOINT_RESTORE or CAP_SYS_ADMIN.
      {folder, link, true},
      {folder, rooted, true},
      // The name is relative to our root, which matters if the process has called chroot.
      {AT_FDCWD, mapping->name, false},
  };
  for (size_t i = 0; i < sizeof places / sizeof places[0]; ++i) {
    telesym_error error = try_candidate(&places[i], maps->use_text, mapping, file);
    if (error != TELESYM_OK || file->fd >= 0) return error;
  }
  // This link works after the program is deleted.
  if (!is_executable(maps->process, mapping, rooted)) return TELESYM_OK;
  return try_candidate(&(candidate){folder, "exe", true}, maps->use_text, mapping, file);
}

static bool read_file(void* context, uint64_t offset, void* out, size_t size) {
  const telesym_mapped_file* file = context;
  if (offset > file->size || size > file->size - offset) return false;
  if (offset + size > file->head_size) return telesym_read_at(file->fd, offset, out, size);
  memcpy(out, file->head + offset, size);
  return true;
}

telesym_reader telesym_mapped_file_reader(telesym_mapped_file* file) {
  return (telesym_reader){read_file, file};
}

size_t telesym_mapped_file_path_length(const telesym_process* process,
                                       const telesym_mapping* mapping) {
  static const char kSuffix[] = " (deleted)";
  size_t length = strlen(mapping->name);
  if (length < sizeof kSuffix) return length;
  size_t shorter = length - strlen(kSuffix);
  if (strcmp(mapping->name + shorter, kSuffix) != 0) return length;
  char rooted[PATH_MAX];
  struct stat status;
  path_under_root(mapping, rooted);
  bool really_named_so =
      fstatat(process->folder, rooted, &status, 0) == 0 && status.st_ino == mapping->inode;
  return really_named_so ? length : shorter;
}
