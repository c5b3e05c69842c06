// Fills a batch: each address to its region, each region to its source, each module to its entry.

#include <errno.h>

#include "client/agent/array.h"
#include "client/agent/batch.h"
#include "client/agent/regions.h"

static telesym_error add_source(telesym_batch* batch, telesym_reason reason,
                                telesym_module* module) {
  telesym_source* sources = telesym_reserve(batch->sources, &batch->source_capacity,
                                            batch->source_count + 1, sizeof *sources);
  if (sources == NULL) return TELESYM_ERROR_OUT_OF_MEMORY;
  batch->sources = sources;
  sources[batch->source_count++] =
      (telesym_source){reason, module, {TELESYM_NO_ENTRY, TELESYM_NO_ENTRY}};
  return TELESYM_OK;
}

static telesym_error find_source(telesym_batch* batch, telesym_maps* maps,
                                 const telesym_mapping* mapping, uint32_t* source) {
  *source = kTelesymAnonymousSource;
  if (!telesym_is_module_mapping(mapping)) return TELESYM_OK;
  for (*source = kTelesymFirstFileSource; *source < batch->source_count; ++*source) {
    if (telesym_same_file(&batch->sources[*source].module->mapping, mapping)) return TELESYM_OK;
  }
  telesym_module* module;
  telesym_error error = telesym_module_identify(maps, mapping, &module);
  if (error != TELESYM_OK) return error;
  error = add_source(batch, module->reason, module);
  if (error != TELESYM_OK) telesym_module_free(module);
  return error;
}

// A file's own source comes before those of the libraries in it.
static telesym_error find_library_source(telesym_batch* batch, telesym_embedded_library* library,
                                         uint32_t* source) {
  const telesym_module* apk = batch->sources[*source].module;
  while (++*source < batch->source_count) {
    const telesym_module* known = batch->sources[*source].module;
    if (known->library_start == library->start &&
        telesym_same_file(&known->mapping, &apk->mapping)) {
      return TELESYM_OK;
    }
  }
  telesym_module* module = telesym_module_of_library(apk, library);
  if (module == NULL) return TELESYM_ERROR_OUT_OF_MEMORY;
  telesym_error error = add_source(batch, module->reason, module);
  if (error != TELESYM_OK) telesym_module_free(module);
  return error;
}

// Narrows the region of a mapping of an APK to its library, or to what follows that: a mapping can
// run on into the next entries.
static telesym_error look_for_library(telesym_batch* batch, telesym_maps* maps,
                                      telesym_mapping mapping, uint64_t address,
                                      telesym_region* region) {
  const telesym_module* apk = batch->sources[region->source].module;
  if (apk == NULL || !apk->may_hold_libraries) return TELESYM_OK;
  mapping.name = apk->mapping.name;
  telesym_embedded_library library;
  telesym_error error = telesym_embedded_library_find(maps, &mapping, &library);
  bool has_apk_id = apk->reason == TELESYM_REASON_OK;
  // Only the APK's ID can name a library that has no build ID.
  if (library.end != 0 && (library.headers.reason == TELESYM_REASON_OK || !has_apk_id)) {
    uint64_t size = library.end - mapping.file_offset;
    if (address - mapping.start >= size) {
      region->first = mapping.start + size;
    } else {
      if (size < mapping.end - mapping.start) region->last = mapping.start + size - 1;
      if (!has_apk_id) region->to_offset -= library.start;
      error = find_library_source(batch, &library, &region->source);
    }
  }
  free(library.headers.segments);
  return error;
}

static telesym_error learn_region(telesym_batch* batch, telesym_maps* maps,
                                  telesym_regions* regions, uint64_t address) {
  telesym_mapping mapping;
  telesym_error error = telesym_maps_next(maps, address, &mapping);
  if (error != TELESYM_OK) return error;
  telesym_region region = {.first = address, .last = UINT64_MAX, .source = kTelesymUnmappedSource};
  if (mapping.start <= address && address < mapping.end) {
    region.first = mapping.start;
    region.last = mapping.end - 1;
    region.to_offset = mapping.file_offset - mapping.start;
    error = find_source(batch, maps, &mapping, &region.source);
    if (error == TELESYM_OK) error = look_for_library(batch, maps, mapping, address, &region);
  } else {
    if (mapping.start != UINT64_MAX) region.last = mapping.start - 1;
    error = telesym_regions_gap_start(regions, maps, &region.first);
  }
  return error != TELESYM_OK ? error : telesym_regions_add(regions, address, region);
}

static telesym_error add_entry(telesym_batch* batch, telesym_source* source, bool is_return) {
  telesym_entry* entries = telesym_reserve(batch->entries, &batch->entry_capacity,
                                           batch->entry_count + 1, sizeof *entries);
  if (entries == NULL) return TELESYM_ERROR_OUT_OF_MEMORY;
  batch->entries = entries;
  source->entries[is_return] = (uint32_t)batch->entry_count;
  entries[batch->entry_count++] =
      (telesym_entry){.module = source->module, .return_addresses = is_return};
  return TELESYM_OK;
}

static telesym_error answer_all(telesym_batch* batch, telesym_maps* maps, telesym_regions* regions,
                                const uint64_t* addresses) {
  for (size_t i = 0; i < batch->address_count; ++i) {
    bool is_return = i >= batch->exact_count;
    // A return address of 0 wraps to the top of the address space, which is never mapped.
    uint64_t inside = addresses[i] - (is_return ? 1 : 0);
    const telesym_region* region;
    while ((region = telesym_regions_find(regions, inside)) == NULL) {
      telesym_error error = learn_region(batch, maps, regions, inside);
      if (error != TELESYM_OK) return error;
    }
    telesym_answer* answer = &batch->answers[i];
    *answer = (telesym_answer){addresses[i] + region->to_offset, region->source, 0};
    telesym_source* source = &batch->sources[region->source];
    if (source->reason != TELESYM_REASON_OK) continue;
    if (source->entries[is_return] == TELESYM_NO_ENTRY) {
      telesym_error error = add_entry(batch, source, is_return);
      if (error != TELESYM_OK) return error;
    }
    answer->position = batch->entries[source->entries[is_return]].address_count++;
  }
  return TELESYM_OK;
}

// The caller closes `process`, whatever the outcome.
static telesym_error open_maps(pid_t pid, uint32_t flags, telesym_process* process,
                               telesym_maps* maps) {
  // The folder is a tenth of the cost of a stack.
  if (flags == TELESYM_SKIP_SEGMENTS && pid != TELESYM_SELF &&
      telesym_maps_open_alone(pid, process, maps)) {
    return TELESYM_OK;
  }
  telesym_error error = telesym_process_open(pid, process);
  if (error != TELESYM_OK) return error;
  return telesym_maps_open(process, (flags & TELESYM_FORCE_MAPS_TEXT) != 0, maps);
}

static telesym_error fill(telesym_batch* batch, pid_t pid, uint32_t flags,
                          const uint64_t* addresses) {
  telesym_process process;
  telesym_maps maps;
  telesym_error error = open_maps(pid, flags, &process, &maps);
  if (error == TELESYM_OK) {
    maps.want_build_id = (flags & TELESYM_SKIP_SEGMENTS) != 0;
    telesym_regions regions = {0};
    error = answer_all(batch, &maps, &regions, addresses);
    free(regions.items);
    telesym_maps_close(&maps);
  }
  telesym_process_close(&process);
  return error;
}

static telesym_batch* new_batch(size_t count, telesym_address_role role) {
  if (count > (SIZE_MAX - sizeof(telesym_batch)) / sizeof(telesym_answer)) return NULL;
  telesym_batch* batch = malloc(sizeof *batch + count * sizeof(telesym_answer));
  if (batch == NULL) return NULL;
  *batch = (telesym_batch){.address_count = count};
  if (role == TELESYM_ROLE_EXACT) batch->exact_count = count;
  if (role == TELESYM_ROLE_STACK) batch->exact_count = 1;
  if (add_source(batch, TELESYM_REASON_UNMAPPED, NULL) != TELESYM_OK ||
      add_source(batch, TELESYM_REASON_ANONYMOUS, NULL) != TELESYM_OK) {
    telesym_batch_free(batch);
    return NULL;
  }
  return batch;
}

telesym_error telesym_normalize(pid_t pid, const uint64_t* addresses, size_t count,
                                telesym_address_role role, uint32_t flags, telesym_batch** batch) {
  if (batch == NULL) return TELESYM_ERROR_INVALID_ARGUMENT;
  *batch = NULL;
  if (pid < 0 || (addresses == NULL && count > 0) || count != (uint32_t)count ||
      (unsigned)role > TELESYM_ROLE_STACK ||
      (flags & ~(TELESYM_FORCE_MAPS_TEXT | TELESYM_SKIP_SEGMENTS)) != 0) {
    return TELESYM_ERROR_INVALID_ARGUMENT;
  }
  telesym_batch* fresh = new_batch(count, role);
  if (fresh == NULL) return TELESYM_ERROR_OUT_OF_MEMORY;
  telesym_error error = fill(fresh, pid, flags, addresses);
  if (error != TELESYM_OK) {
    int saved = errno;
    telesym_batch_free(fresh);
    errno = saved;
    return error;
  }
  telesym_batch_lay_out_request(fresh);
  *batch = fresh;
  return TELESYM_OK;
}
