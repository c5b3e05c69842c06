#define _GNU_SOURCE

#include "tests/fuzz/agent.h"

#include <stdlib.h>
#include <unistd.h>

#include "client/agent/elf_headers.h"
#include "client/agent/maps_text.h"
#include "client/agent/zip_id.h"

static telesym_mapped_file as_mapped(int fd) {
  telesym_mapped_file file = {.fd = fd, .size = (uint64_t)lseek(fd, 0, SEEK_END)};
  file.head_size = (size_t)pread(fd, file.head, sizeof file.head, 0);
  return file;
}

bool fuzz_agent_maps(int fd) {
  const telesym_process process = {.folder = -1};
  telesym_maps_text text = {0};
  bool read = telesym_maps_text_read(&process, fd, &text) == TELESYM_OK && text.count > 0;
  // The mappings are in order, so a walk meets each of them.
  uint64_t reached = 0;
  for (size_t i = 0; read && i < text.count; ++i) {
    telesym_mapping next = telesym_maps_text_next(&text, reached);
    if (next.name != text.mappings[i].name || next.start < reached || next.end <= next.start ||
        !telesym_same_file(&next, &text.mappings[i])) {
      abort();
    }
    reached = next.end;
  }
  telesym_maps_text_clear(&text);
  return read;
}

bool fuzz_agent_elf(int fd) {
  telesym_mapped_file file = as_mapped(fd);
  telesym_elf_headers headers;
  if (telesym_elf_headers_read(telesym_mapped_file_reader(&file), &headers) != TELESYM_OK) abort();
  free(headers.segments);
  return headers.segment_count > 0;
}

bool fuzz_agent_zip(int fd, uint8_t digest[32]) {
  telesym_mapped_file file = as_mapped(fd);
  return telesym_is_zip(&file) && telesym_zip_digest(&file, digest);
}
