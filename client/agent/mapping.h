// One mapping of a process, as either kernel interface reports it.

#ifndef CLIENT_AGENT_MAPPING_H_
#define CLIENT_AGENT_MAPPING_H_

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct {
  uint64_t start;
  uint64_t end;
  uint64_t file_offset;
  uint64_t inode;
  uint32_t device_major;
  uint32_t device_minor;
  // A path, perhaps ending in " (deleted)"; a label such as "[heap]"; or "". Borrowed.
  const char* name;
} telesym_mapping;

// Stands for "no more mappings": it starts above every address that can be mapped.
#define TELESYM_NO_MAPPING ((telesym_mapping){.start = UINT64_MAX, .end = UINT64_MAX, .name = ""})

// The name counts because btrfs subvolumes and overlayfs layers reuse inode numbers on one device.
static inline bool telesym_same_file(const telesym_mapping* a, const telesym_mapping* b) {
  return a->inode == b->inode && a->device_major == b->device_major &&
         a->device_minor == b->device_minor && strcmp(a->name, b->name) == 0;
}

static inline bool telesym_is_vdso(const telesym_mapping* mapping) {
  return strcmp(mapping->name, "[vdso]") == 0;
}

#endif  // CLIENT_AGENT_MAPPING_H_
