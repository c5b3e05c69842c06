#include "client/agent/batch.h"

#include <stdlib.h>

static const telesym_source* source_of(const telesym_batch* batch, size_t index) {
  if (index >= batch->address_count) return &batch->sources[kTelesymUnmappedSource];
  return &batch->sources[batch->answers[index].source];
}

void telesym_batch_free(telesym_batch* batch) {
  if (batch == NULL) return;
  for (size_t i = kTelesymFirstFileSource; i < batch->source_count; ++i) {
    telesym_module_free(batch->sources[i].module);
  }
  free(batch->sources);
  free(batch->entries);
  free(batch);
}

size_t telesym_batch_address_count(const telesym_batch* batch) { return batch->address_count; }

telesym_reason telesym_batch_reason(const telesym_batch* batch, size_t index) {
  return source_of(batch, index)->reason;
}

const telesym_module* telesym_batch_module(const telesym_batch* batch, size_t index) {
  const telesym_source* source = source_of(batch, index);
  return source->reason == TELESYM_REASON_OK ? source->module : NULL;
}

uint64_t telesym_batch_file_offset(const telesym_batch* batch, size_t index) {
  return source_of(batch, index)->module != NULL ? batch->answers[index].file_offset : 0;
}

const char* telesym_batch_path(const telesym_batch* batch, size_t index) {
  const telesym_module* module = source_of(batch, index)->module;
  return module != NULL ? module->path : "";
}

size_t telesym_batch_entry_count(const telesym_batch* batch) { return batch->entry_count; }

size_t telesym_batch_entry(const telesym_batch* batch, size_t index) {
  if (telesym_batch_reason(batch, index) != TELESYM_REASON_OK) return TELESYM_NO_INDEX;
  return telesym_entry_of(batch, index);
}

size_t telesym_batch_position(const telesym_batch* batch, size_t index) {
  if (telesym_batch_reason(batch, index) != TELESYM_REASON_OK) return TELESYM_NO_INDEX;
  return batch->answers[index].position;
}

const telesym_module* telesym_batch_entry_module(const telesym_batch* batch, size_t entry) {
  return entry < batch->entry_count ? batch->entries[entry].module : NULL;
}
