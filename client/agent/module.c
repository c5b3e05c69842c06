#include "client/agent/module.h"

#include <elf.h>
#include <stdlib.h>

#include "client/agent/head_tail.h"
#include "client/agent/mapped_file.h"
#include "client/agent/mapped_memory.h"
#include "client/agent/zip_id.h"

static bool starts_with(const char* text, const char* prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool telesym_is_module_mapping(const telesym_mapping* mapping) {
  const char* name = mapping->name;
  if (name[0] != '/') return telesym_is_vdso(mapping);
  // The kernel gives these names to shared, huge-page and System V anonymous memory.
  return strcmp(name, "/dev/zero") != 0 && strcmp(name, "/dev/zero (deleted)") != 0 &&
         strcmp(name, "/anon_hugepage (deleted)") != 0 &&
         !(starts_with(name, "/SYSV") && strlen(name) == strlen("/SYSV01234567 (deleted)") &&
           mapping->device_major == 0);
}

// Reading a device's memory can change the device.
static bool is_device(const char* name) {
  return starts_with(name, "/sys/") ||
         (starts_with(name, "/dev/") && !starts_with(name, "/dev/shm/"));
}

static void set_id(char* out, const char* prefix, const uint8_t* bytes, size_t size) {
  static const char kDigits[] = "0123456789abcdef";
  while (*prefix != '\0') *out++ = *prefix++;
  for (size_t i = 0; i < size; ++i) {
    *out++ = kDigits[bytes[i] >> 4];
    *out++ = kDigits[bytes[i] & 15];
  }
  *out = '\0';
}

static telesym_error read_headers(telesym_reader reader, telesym_module* module) {
  telesym_elf_headers headers;
  telesym_error error = telesym_elf_headers_read(reader, &headers);
  module->reason = headers.reason;
  module->segments = headers.segments;
  module->segment_count = headers.segment_count;
  set_id(module->id, "", headers.build_id, headers.build_id_size);
  return error;
}

static bool hash_head_tail_length(const telesym_mapped_file* file, telesym_module* module) {
  uint8_t part[kTelesymHeadSize];
  uint8_t digest[32];
  if (!telesym_head_tail_digest(file->fd, file->size, part, digest)) return false;
  set_id(module->id, "htl:", digest, kTelesymHeadTailIdSize);
  return true;
}

static void identify_zip(telesym_mapped_file* file, telesym_module* module) {
  uint8_t digest[32];
  bool hashed = telesym_zip_digest(file, digest);
  if (hashed) set_id(module->id, "apk:", digest, 16);
  module->reason = hashed ? TELESYM_REASON_OK : TELESYM_REASON_NOT_ELF;
  module->may_hold_libraries = true;
}

static telesym_error identify_from_file(telesym_mapped_file* file, telesym_module* module) {
  if (telesym_is_zip(file)) {
    identify_zip(file, module);
    return TELESYM_OK;
  }
  if (file->size < sizeof(Elf64_Ehdr)) {
    module->reason = TELESYM_REASON_NOT_ELF;
    return TELESYM_OK;
  }
  telesym_error error = read_headers(telesym_mapped_file_reader(file), module);
  if (module->reason == TELESYM_REASON_NO_ID) {
    bool hashed = hash_head_tail_length(file, module);
    module->reason = hashed ? TELESYM_REASON_OK : TELESYM_REASON_UNREADABLE;
  }
  return error;
}

static telesym_error identify_from_memory(telesym_maps* maps, telesym_module* module) {
  if (is_device(module->mapping.name)) {
    module->reason = TELESYM_REASON_NOT_ELF;
    return TELESYM_OK;
  }
  telesym_mapped_memory memory;
  telesym_mapped_memory_open(maps, &module->mapping, &memory);
  telesym_error read_error = read_headers(telesym_mapped_memory_reader(&memory), module);
  bool sound;
  telesym_error close_error = telesym_mapped_memory_close(&memory, &sound);
  if (!sound) module->reason = TELESYM_REASON_UNREADABLE;
  module->may_hold_libraries =
      !telesym_is_vdso(&module->mapping) &&
      (module->reason == TELESYM_REASON_UNREADABLE || module->reason == TELESYM_REASON_NOT_ELF);
  return read_error != TELESYM_OK ? read_error : close_error;
}

static bool has_kernels_id(const telesym_maps* maps) {
  static const uint8_t kZeros[sizeof maps->build_id];
  return memcmp(maps->build_id, kZeros, maps->build_id_size) != 0;
}

// The file comes first: it needs less privilege than memory, and the process cannot swap it for
// another while we read.
static telesym_error identify(telesym_maps* maps, telesym_module* module) {
  if (has_kernels_id(maps)) {
    set_id(module->id, "", maps->build_id, maps->build_id_size);
    module->reason = TELESYM_REASON_OK;
    return TELESYM_OK;
  }
  if (telesym_is_vdso(&module->mapping)) return identify_from_memory(maps, module);
  telesym_mapped_file file;
  telesym_error error = telesym_mapped_file_open(maps, &module->mapping, &file);
  if (error != TELESYM_OK) return error;
  if (file.fd < 0) return identify_from_memory(maps, module);
  error = identify_from_file(&file, module);
  telesym_close(file.fd);
  return error;
}

static telesym_module* new_module(const telesym_mapping* mapping, size_t path_length) {
  size_t name_size = strlen(mapping->name) + 1;
  telesym_module* fresh = calloc(1, sizeof *fresh + name_size + path_length + 1);
  if (fresh == NULL) return NULL;
  fresh->mapping = *mapping;
  fresh->mapping.name = memcpy(fresh->strings, mapping->name, name_size);
  fresh->path = memcpy(fresh->strings + name_size, mapping->name, path_length);
  return fresh;
}

telesym_error telesym_module_identify(telesym_maps* maps, const telesym_mapping* mapping,
                                      telesym_module** module) {
  bool needs_process = !has_kernels_id(maps) || strstr(mapping->name, " (deleted)") != NULL;
  telesym_error error = needs_process ? telesym_maps_need_process(maps) : TELESYM_OK;
  if (error != TELESYM_OK) return error;
  telesym_module* fresh =
      new_module(mapping, telesym_mapped_file_path_length(maps->process, mapping));
  if (fresh == NULL) return TELESYM_ERROR_OUT_OF_MEMORY;
  error = identify(maps, fresh);
  if (error == TELESYM_OK) {
    *module = fresh;
  } else {
    telesym_module_free(fresh);
  }
  return error;
}

telesym_module* telesym_module_of_library(const telesym_module* apk,
                                          telesym_embedded_library* library) {
  telesym_module* module = new_module(&apk->mapping, strlen(apk->path));
  if (module == NULL) return NULL;
  telesym_elf_headers* headers = &library->headers;
  bool alone = apk->reason != TELESYM_REASON_OK;
  if (!alone) memcpy(module->id, apk->id, sizeof module->id);
  set_id(alone ? module->id : module->library_id, "", headers->build_id, headers->build_id_size);
  module->reason = headers->reason;
  module->library_start = library->start;
  module->segments = headers->segments;
  module->segment_count = headers->segment_count;
  headers->segments = NULL;
  return module;
}

void telesym_module_free(telesym_module* module) {
  free(module->segments);
  free(module);
}

const char* telesym_module_id(const telesym_module* module) { return module->id; }

const char* telesym_module_library_id(const telesym_module* module) {
  return module->library_id[0] != '\0' ? module->library_id : NULL;
}

uint64_t telesym_module_library_offset(const telesym_module* module) {
  return module->library_id[0] != '\0' ? module->library_start : 0;
}

const char* telesym_module_path(const telesym_module* module) { return module->path; }

size_t telesym_module_segment_count(const telesym_module* module) { return module->segment_count; }

const telesym_segment* telesym_module_segment(const telesym_module* module, size_t index) {
  return index < module->segment_count ? &module->segments[index] : NULL;
}
