#include "client/agent/embedded_library.h"

#include <stdlib.h>

#include "client/agent/mapped_file.h"
#include "client/agent/mapped_memory.h"

// A loaded library has a mapping for each segment, and may have one for each gap between two.
enum { kMaxCandidates = 16 };

// The kernel only looks upwards, so the search for a header starts further back each time.
static const uint64_t kReaches[] = {0, 1 << 20, 32 << 20, 1 << 30};

typedef struct {
  telesym_maps* maps;
  const telesym_mapping* mapping;
  telesym_mapped_file file;
  int candidates_left;
  telesym_embedded_library* library;
} search;

// The bytes of a file from `start` on.
typedef struct {
  telesym_reader whole;
  uint64_t start;
} part;

static bool read_part(void* context, uint64_t offset, void* out, size_t size) {
  const part* from = context;
  return offset <= UINT64_MAX - size - from->start &&
         from->whole.read(from->whole.context, from->start + offset, out, size);
}

static telesym_error read_headers(search* state, const telesym_mapping* first,
                                  telesym_elf_headers* headers) {
  part from = {telesym_mapped_file_reader(&state->file), first->file_offset};
  telesym_reader reader = {read_part, &from};
  if (state->file.fd >= 0) return telesym_elf_headers_read(reader, headers);
  telesym_mapped_memory memory;
  telesym_mapped_memory_open(state->maps, first, &memory);
  from.whole = telesym_mapped_memory_reader(&memory);
  telesym_error read_error = telesym_elf_headers_read(reader, headers);
  bool sound;
  telesym_error close_error = telesym_mapped_memory_close(&memory, &sound);
  if (!sound) headers->reason = TELESYM_REASON_UNREADABLE;
  return read_error != TELESYM_OK ? read_error : close_error;
}

// Whether loading the library with its header at `first` puts one of its segments at `mapping`.
// A header that merely comes earlier is often that of another library in the same APK.
static bool accounts_for(const telesym_elf_headers* headers, const telesym_mapping* first,
                         const telesym_mapping* mapping) {
  const telesym_segment* lowest = &headers->segments[0];
  uint64_t bias = first->start - (lowest->virtual_address - lowest->file_offset);
  uint64_t offset = mapping->file_offset - first->file_offset;
  for (size_t i = 0; i < headers->segment_count; ++i) {
    const telesym_segment* segment = &headers->segments[i];
    if (mapping->start - offset == bias + segment->virtual_address - segment->file_offset &&
        offset < segment->file_offset + segment->file_size &&
        segment->file_offset < offset + (mapping->end - mapping->start)) {
      return true;
    }
  }
  return false;
}

// Where the last segment ends in the APK, or 0 if that overflows.
static uint64_t end_of(const telesym_elf_headers* headers, uint64_t start) {
  uint64_t last = 0;
  for (size_t i = 0; i < headers->segment_count; ++i) {
    uint64_t end;
    if (__builtin_add_overflow(start, headers->segments[i].file_offset, &end) ||
        __builtin_add_overflow(end, headers->segments[i].file_size, &end)) {
      return 0;
    }
    if (end > last) last = end;
  }
  return last;
}

static bool is_over(const search* state) {
  return state->library->end != 0 || state->candidates_left == 0;
}

static telesym_error try_candidate(search* state, const telesym_mapping* first) {
  --state->candidates_left;
  telesym_elf_headers headers;
  telesym_error error = read_headers(state, first, &headers);
  bool is_elf = headers.reason == TELESYM_REASON_OK || headers.reason == TELESYM_REASON_NO_ID;
  if (error == TELESYM_OK && is_elf && accounts_for(&headers, first, state->mapping)) {
    uint64_t end = end_of(&headers, first->file_offset);
    if (end != 0) {
      *state->library = (telesym_embedded_library){first->file_offset, end, headers};
      return TELESYM_OK;
    }
  }
  free(headers.segments);
  return error;
}

// Tries the file's mappings that start in [low, high), the highest first.
static telesym_error try_range(search* state, uint64_t low, uint64_t high) {
  telesym_mapping ring[kMaxCandidates];
  size_t count = 0;
  telesym_mapping next = {.end = low};
  while (next.end < high) {
    telesym_error error = telesym_maps_next(state->maps, next.end, &next);
    if (error != TELESYM_OK) return error;
    if (next.start >= low && next.start < high && next.file_offset <= state->mapping->file_offset &&
        telesym_same_file(&next, state->mapping)) {
      next.name = state->mapping->name;
      ring[count++ % kMaxCandidates] = next;
    }
  }
  telesym_error error = TELESYM_OK;
  while (error == TELESYM_OK && count > 0 && !is_over(state)) {
    error = try_candidate(state, &ring[--count % kMaxCandidates]);
  }
  return error;
}

static uint64_t below(uint64_t address, uint64_t distance) {
  return address > distance ? address - distance : 0;
}

telesym_error telesym_embedded_library_find(telesym_maps* maps, const telesym_mapping* mapping,
                                            telesym_embedded_library* library) {
  *library = (telesym_embedded_library){0};
  search state = {
      .maps = maps, .mapping = mapping, .candidates_left = kMaxCandidates, .library = library};
  telesym_error error = telesym_mapped_file_open(maps, mapping, &state.file);
  if (error == TELESYM_OK) error = try_candidate(&state, mapping);
  for (size_t i = 1; i < sizeof kReaches / sizeof kReaches[0]; ++i) {
    if (error != TELESYM_OK || is_over(&state)) break;
    error = try_range(&state, below(mapping->start, kReaches[i]),
                      below(mapping->start, kReaches[i - 1]));
  }
  telesym_close(state.file.fd);
  return error;
}
