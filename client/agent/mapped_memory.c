#define _GNU_SOURCE

#include "client/agent/mapped_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

// Linkers leave up to one maximal page of padding before each segment.
static const uint64_t kUsualPadding = 256 << 10;

static bool shows(const telesym_mapping* view, uint64_t offset) {
  return offset >= view->file_offset && offset - view->file_offset < view->end - view->start;
}

// Finds the lowest mapping of the file that ends above `from` and shows `offset`. A higher one
// may be the data segment's copy of the same page, which the loader writes to.
static bool scan(telesym_mapped_memory* memory, uint64_t from, uint64_t offset,
                 telesym_mapping* view) {
  while (memory->error == TELESYM_OK) {
    memory->error = telesym_maps_next(memory->maps, from, view);
    if (memory->error != TELESYM_OK || view->start == UINT64_MAX) break;
    if (shows(view, offset) && telesym_same_file(view, memory->file)) {
      view->name = memory->file->name;
      return true;
    }
    from = view->end;
  }
  return false;
}

static const telesym_mapping* find_view(telesym_mapped_memory* memory, uint64_t offset) {
  for (size_t i = 0; i < memory->view_count; ++i) {
    if (shows(&memory->views[i], offset)) return &memory->views[i];
  }
  if (memory->view_count == sizeof memory->views / sizeof memory->views[0]) return NULL;
  const telesym_mapping* file = memory->file;
  uint64_t base = file->start > file->file_offset ? file->start - file->file_offset : 0;
  uint64_t nearby = base > kUsualPadding ? base - kUsualPadding : 0;
  telesym_mapping* view = &memory->views[memory->view_count];
  if (!scan(memory, nearby, offset, view) && !scan(memory, 0, offset, view)) return NULL;
  ++memory->view_count;
  return view;
}

static bool read_address(const telesym_mapped_memory* memory, uint64_t address, void* out,
                         size_t size) {
  if (memory->fd >= 0) return telesym_read_at(memory->fd, address, out, size);
  if (!memory->maps->process->is_self) return false;
  // A process that has changed its user may not open its own memory file. Unlike memcpy, this
  // call survives a truncated file and a concurrent dlclose.
  struct iovec local = {out, size};
  struct iovec remote = {(void*)(uintptr_t)address, size};
  pid_t thread = (pid_t)syscall(SYS_gettid);
  return process_vm_readv(thread, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static bool read_memory(void* context, uint64_t offset, void* out, size_t size) {
  telesym_mapped_memory* memory = context;
  if (memory->fd < 0 && !memory->maps->process->is_self) return false;
  for (size_t done = 0; done < size;) {
    const telesym_mapping* view = find_view(memory, offset + done);
    if (view == NULL) return false;
    uint64_t address = view->start + (offset + done - view->file_offset);
    size_t part = view->end - address < size - done ? (size_t)(view->end - address) : size - done;
    if (!read_address(memory, address, (char*)out + done, part)) return false;
    done += part;
  }
  return true;
}

void telesym_mapped_memory_open(telesym_maps* maps, const telesym_mapping* file,
                                telesym_mapped_memory* memory) {
  *memory = (telesym_mapped_memory){.maps = maps, .file = file};
  memory->fd = openat(maps->process->folder, "mem", O_RDONLY | O_LARGEFILE | O_CLOEXEC);
  if (memory->fd < 0) memory->error = telesym_exhaustion_from_errno(errno);
}

telesym_reader telesym_mapped_memory_reader(telesym_mapped_memory* memory) {
  return (telesym_reader){read_memory, memory};
}

telesym_error telesym_mapped_memory_close(telesym_mapped_memory* memory, bool* sound) {
  telesym_close(memory->fd);
  *sound = false;
  if (memory->error != TELESYM_OK) return memory->error;
  if (memory->view_count > 0) telesym_maps_refresh(memory->maps);
  for (size_t i = 0; i < memory->view_count; ++i) {
    const telesym_mapping* view = &memory->views[i];
    telesym_mapping now;
    telesym_error error = telesym_maps_next(memory->maps, view->start, &now);
    if (error != TELESYM_OK) return error;
    if (!telesym_same_file(&now, view) || now.start > view->start ||
        now.start - now.file_offset != view->start - view->file_offset) {
      return TELESYM_OK;
    }
  }
  *sound = true;
  return TELESYM_OK;
}
