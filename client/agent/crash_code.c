#define _GNU_SOURCE

#include "client/agent/crash_code.h"

#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/agent/crash_memory.h"
#include "client/agent/head_tail.h"

enum { kRemembered = 16, kMaxCandidates = 16, kMaxSegments = 64, kMaxNotes = 64 };

static telesym_crash_code found[kRemembered];
static size_t found_count;

// The last mappings of one file, where its ELF header may be.
static struct {
  telesym_mapping ring[kMaxCandidates];
  size_t count;
} candidates;

static ElfW(Phdr) segments[kMaxSegments];

void telesym_crash_code_forget(void) { found_count = 0; }

static void note_candidate(const telesym_mapping* mapping) {
  // The linker may leave anonymous gaps between segments.
  if (mapping->inode == 0 && !telesym_is_vdso(mapping)) return;
  const telesym_mapping* other = &candidates.ring[0];
  if (other->inode != mapping->inode || other->device_major != mapping->device_major ||
      other->device_minor != mapping->device_minor) {
    candidates.count = 0;
  }
  candidates.ring[candidates.count++ % kMaxCandidates] = *mapping;
}

static bool find_mapping(uintptr_t address, telesym_crash_mapping* mapping) {
  candidates.count = 0;
  telesym_crash_maps_rewind();
  while (telesym_crash_maps_next(mapping) && mapping->where.start <= address) {
    note_candidate(&mapping->where);
    if (address < mapping->where.end) return true;
  }
  return false;
}

// Returns how many program headers are now in `segments`.
static size_t read_segments(uintptr_t start) {
  ElfW(Ehdr) header;
  if (!telesym_crash_read(start, &header, sizeof header) ||
      memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof segments[0]) {
    return 0;
  }
  size_t count = 0;
  while (count < header.e_phnum && count < kMaxSegments &&
         telesym_crash_read(start + header.e_phoff + count * sizeof segments[0], &segments[count],
                            sizeof segments[0])) {
    ++count;
  }
  return count;
}

// Whether loading the file with its header at `first` puts executable code at `mapping`. A header
// may be another library's, or a further view of this one's first page.
static bool find_bias(size_t count, const telesym_mapping* first, const telesym_mapping* mapping,
                      uintptr_t* bias) {
  uint64_t offset = mapping->file_offset - first->file_offset;
  const ElfW(Phdr)* lowest = NULL;
  for (const ElfW(Phdr)* segment = segments; segment < segments + count; ++segment) {
    if (segment->p_type != PT_LOAD) continue;
    if (lowest == NULL) lowest = segment;
    uintptr_t shift = (uintptr_t)first->start - (lowest->p_vaddr - lowest->p_offset);
    if ((segment->p_flags & PF_X) != 0 &&
        (uintptr_t)(mapping->start - offset) == shift + segment->p_vaddr - segment->p_offset &&
        offset < segment->p_offset + segment->p_filesz &&
        segment->p_offset < offset + (mapping->end - mapping->start)) {
      *bias = shift;
      return true;
    }
  }
  return false;
}

static void read_build_id(const ElfW(Phdr) * segment, telesym_crash_code* code) {
  static const uint8_t kAbsent[TELESYM_MAX_BUILD_ID_SIZE] = {0};
  uint64_t mask = segment->p_align == 8 ? 7 : 3;
  uintptr_t start = code->bias + segment->p_vaddr;
  struct {
    Elf32_Nhdr sizes;
    char name[4];
  } note;
  uint64_t at = 0;
  for (int i = 0; i < kMaxNotes && at + sizeof note <= segment->p_filesz; ++i) {
    if (!telesym_crash_read(start + at, &note, sizeof note)) return;
    size_t size = note.sizes.n_descsz;
    uint64_t value = (at + sizeof note.sizes + note.sizes.n_namesz + mask) & ~mask;
    if (note.sizes.n_type == NT_GNU_BUILD_ID && note.sizes.n_namesz == 4 &&
        memcmp(note.name, "GNU", 4) == 0 && size <= sizeof code->id &&
        telesym_crash_read(start + value, code->id, size) && memcmp(code->id, kAbsent, size) != 0) {
      code->id_size = size;
      return;
    }
    at = (value + size + mask) & ~mask;
  }
}

static void hash_file(const telesym_mapping* mapping, telesym_crash_code* code) {
  static uint8_t part[kTelesymHeadSize];
  telesym_crash_maps_close();
  int fd = open(mapping->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (fd < 0) return;
  // The kernel keeps the name up to date. On overlayfs and btrfs, the devices would not agree.
  struct stat file;
  code->hashed = fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_ino == mapping->inode &&
                 telesym_head_tail_digest(fd, (uint64_t)file.st_size, part, code->id);
  if (code->hashed) code->id_size = kTelesymHeadTailIdSize;
  close(fd);
}

static void identify(const telesym_mapping* mapping, telesym_crash_code* code) {
  if (mapping->inode == 0 && !telesym_is_vdso(mapping)) return;
  size_t count = 0;
  for (size_t i = 1; i <= candidates.count && i <= kMaxCandidates && !code->is_module; ++i) {
    const telesym_mapping* first = &candidates.ring[(candidates.count - i) % kMaxCandidates];
    if (first->file_offset > mapping->file_offset) continue;
    count = read_segments((uintptr_t)first->start);
    code->is_module = find_bias(count, first, mapping, &code->bias);
    if (code->is_module) code->offset = first->file_offset;
  }
  if (!code->is_module) return;
  for (const ElfW(Phdr)* segment = segments; segment < segments + count; ++segment) {
    if (segment->p_type == PT_GNU_EH_FRAME) code->unwind_index = code->bias + segment->p_vaddr;
    if (segment->p_type == PT_NOTE && code->id_size == 0) read_build_id(segment, code);
  }
  if (code->id_size == 0 && code->offset == 0 && mapping->inode != 0) hash_file(mapping, code);
}

const telesym_crash_code* telesym_crash_code_find(uintptr_t address) {
  for (size_t i = 0; i < found_count && i < kRemembered; ++i) {
    if (found[i].start <= address && address < found[i].end) return &found[i];
  }
  telesym_crash_mapping mapping;
  if (!find_mapping(address, &mapping) || !mapping.executable) return NULL;
  telesym_crash_code* code = &found[found_count++ % kRemembered];
  memset(code, 0, sizeof *code);
  code->start = (uintptr_t)mapping.where.start;
  code->end = (uintptr_t)mapping.where.end;
  code->readable = mapping.readable;
  size_t size = strlen(mapping.where.name) + 1;
  size_t excess = size > sizeof code->path ? size - sizeof code->path : 0;
  memcpy(code->path, mapping.where.name + excess, size - excess);
  identify(&mapping.where, code);
  return code;
}
