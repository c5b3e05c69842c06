// Encodes a batch as a telesym.v1.SymbolizeRequest.

#include "client/agent/batch.h"

// Field numbers and values from proto/telesym/v1.
enum { kRequestModules = 1 };
enum {
  kModuleId = 1,
  kModuleAddressKind = 2,
  kModuleAddresses = 3,
  kModuleReturnAddresses = 4,
  kModuleSegments = 5,
  kModuleName = 8,
  kModuleLibrary = 9,
};
enum { kLibraryId = 1, kLibraryFileOffset = 2 };
enum { kSegmentFileOffset = 1, kSegmentVirtualAddress = 2, kSegmentFileSize = 3 };
enum { kAddressKindFileOffset = 1 };

enum { kWireVarint = 0, kWireLengthDelimited = 2 };
enum { kAddressSize = 8 };

// With no buffer, it only measures.
typedef struct {
  uint8_t* buffer;
  size_t size;
} writer;

static void put_bytes(writer* out, const void* bytes, size_t size) {
  if (out->buffer != NULL) memcpy(out->buffer + out->size, bytes, size);
  out->size += size;
}

static void put_varint(writer* out, uint64_t value) {
  do {
    uint8_t byte = (uint8_t)((value & 0x7f) | (value > 0x7f ? 0x80 : 0));
    put_bytes(out, &byte, 1);
    value >>= 7;
  } while (value != 0);
}

static void put_number(writer* out, unsigned field, uint64_t value) {
  if (value == 0) return;
  put_varint(out, field << 3 | kWireVarint);
  put_varint(out, value);
}

static void put_length(writer* out, unsigned field, size_t size) {
  put_varint(out, field << 3 | kWireLengthDelimited);
  put_varint(out, size);
}

// The size of the UTF-8 character at `text`, or 0 if it is ill-formed.
static size_t character_size(const uint8_t* text) {
  static const uint32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  if (text[0] < 0x80) return 1;
  if (text[0] < 0xc0 || text[0] >= 0xf8) return 0;
  size_t size = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
  uint32_t code = text[0] & (0x7fu >> size);
  for (size_t i = 1; i < size; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3fu);
  }
  bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= kLeast[size] && code <= 0x10ffff && !surrogate ? size : 0;
}

// Protobuf rejects a whole message for one string that is not UTF-8, and a path is any bytes.
static void put_utf8(writer* out, const char* text) {
  while (*text != '\0') {
    size_t run = 0;
    for (size_t size = 1; size > 0 && text[run] != '\0'; run += size) {
      size = character_size((const uint8_t*)text + run);
    }
    put_bytes(out, text, run);
    text += run;
    if (*text == '\0') break;
    put_bytes(out, "\xef\xbf\xbd", 3);  // U+FFFD
    ++text;
  }
}

static void put_string(writer* out, unsigned field, const char* text) {
  writer measure = {0};
  put_utf8(&measure, text);
  put_length(out, field, measure.size);
  put_utf8(out, text);
}

static void put_segment_fields(writer* out, const telesym_segment* segment) {
  put_number(out, kSegmentFileOffset, segment->file_offset);
  put_number(out, kSegmentVirtualAddress, segment->virtual_address);
  put_number(out, kSegmentFileSize, segment->file_size);
}

static void put_library_fields(writer* out, const telesym_module* module) {
  put_string(out, kLibraryId, module->library_id);
  put_number(out, kLibraryFileOffset, module->library_start);
}

// The addresses come last, as a hole for the caller to fill.
static void put_module_fields(writer* out, const telesym_entry* entry) {
  const telesym_module* module = entry->module;
  put_string(out, kModuleId, module->id);
  put_number(out, kModuleAddressKind, kAddressKindFileOffset);
  put_number(out, kModuleReturnAddresses, entry->return_addresses);
  for (size_t i = 0; i < module->segment_count; ++i) {
    writer measure = {0};
    put_segment_fields(&measure, &module->segments[i]);
    put_length(out, kModuleSegments, measure.size);
    put_segment_fields(out, &module->segments[i]);
  }
  put_string(out, kModuleName, module->path);
  if (telesym_module_library_id(module) != NULL) {
    writer measure = {0};
    put_library_fields(&measure, module);
    put_length(out, kModuleLibrary, measure.size);
    put_library_fields(out, module);
  }
  size_t hole = (size_t)entry->address_count * kAddressSize;
  put_length(out, kModuleAddresses, hole);
  out->size += hole;
}

static void put_module(writer* out, const telesym_entry* entry) {
  writer measure = {0};
  put_module_fields(&measure, entry);
  put_length(out, kRequestModules, measure.size);
  put_module_fields(out, entry);
}

void telesym_batch_lay_out_request(telesym_batch* batch) {
  writer measure = {0};
  for (size_t i = 0; i < batch->entry_count; ++i) {
    telesym_entry* entry = &batch->entries[i];
    put_module(&measure, entry);
    entry->addresses_at = measure.size - (size_t)entry->address_count * kAddressSize;
  }
  batch->request_size = measure.size;
}

static void store_fixed64(uint8_t* at, uint64_t value) {
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
  value = __builtin_bswap64(value);
#endif
  memcpy(at, &value, sizeof value);
}

size_t telesym_batch_write_request(const telesym_batch* batch, void* buffer, size_t capacity) {
  // A truncated request could still parse, and silently lose modules.
  if (buffer == NULL || capacity < batch->request_size) return batch->request_size;
  writer out = {.buffer = buffer};
  for (size_t i = 0; i < batch->entry_count; ++i) put_module(&out, &batch->entries[i]);
  for (size_t i = 0; i < batch->address_count; ++i) {
    uint32_t entry = telesym_entry_of(batch, i);
    if (entry == TELESYM_NO_ENTRY) continue;
    const telesym_answer* answer = &batch->answers[i];
    size_t at = batch->entries[entry].addresses_at + (size_t)answer->position * kAddressSize;
    store_fixed64((uint8_t*)buffer + at, answer->file_offset);
  }
  return batch->request_size;
}
