#include "client/agent/elf_headers.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

// Bounds on the work that an image can ask for. Linux runs no program with more program headers.
enum { kMaxProgramHeaderBytes = 65536, kMaxSections = 256, kMaxNotes = 1024 };

typedef struct {
  telesym_reader reader;
  bool is_64_bit;
  bool big_endian;
  int notes_left;
  uint8_t header[sizeof(Elf64_Ehdr)];
} image;

static bool read_bytes(const image* elf, uint64_t offset, void* out, size_t size) {
  return offset <= UINT64_MAX - size && elf->reader.read(elf->reader.context, offset, out, size);
}

static uint64_t load(const image* elf, const uint8_t* bytes, size_t size) {
  uint64_t value = 0;
  for (size_t i = 0; i < size; ++i) value = value << 8 | bytes[elf->big_endian ? i : size - 1 - i];
  return value;
}

#define LOAD_MEMBER(elf, bytes, type, member) \
  load(elf, (bytes) + offsetof(type, member), sizeof(((type*)NULL)->member))

// A member of Elf32_<type> or Elf64_<type>, whichever the image uses.
#define FIELD(elf, bytes, type, member)                             \
  ((elf)->is_64_bit ? LOAD_MEMBER(elf, bytes, Elf64_##type, member) \
                    : LOAD_MEMBER(elf, bytes, Elf32_##type, member))

#define SIZE_OF(elf, type) ((elf)->is_64_bit ? sizeof(Elf64_##type) : sizeof(Elf32_##type))

static uint64_t round_up(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) & ~(alignment - 1);
}

static void take_build_id(const image* elf, uint64_t offset, size_t size,
                          telesym_elf_headers* headers) {
  static const uint8_t kAbsent[TELESYM_MAX_BUILD_ID_SIZE] = {0};
  if (read_bytes(elf, offset, headers->build_id, size) &&
      memcmp(headers->build_id, kAbsent, size) != 0) {
    headers->build_id_size = size;
  }
}

static void search_notes(image* elf, uint64_t offset, uint64_t size, uint64_t declared_alignment,
                         telesym_elf_headers* headers) {
  if (offset > UINT64_MAX - size) return;
  uint64_t alignment = declared_alignment == 8 ? 8 : 4;
  // A note's header is the same in both classes. The name "GNU" fills four bytes after it.
  uint8_t note[sizeof(Elf32_Nhdr) + 4];
  for (; size >= sizeof note && elf->notes_left > 0 && headers->build_id_size == 0;
       --elf->notes_left) {
    if (!read_bytes(elf, offset, note, sizeof note)) return;
    uint64_t name_size = LOAD_MEMBER(elf, note, Elf32_Nhdr, n_namesz);
    uint64_t value_size = LOAD_MEMBER(elf, note, Elf32_Nhdr, n_descsz);
    uint64_t value_at = round_up(sizeof(Elf32_Nhdr) + name_size, alignment);
    if (value_at + value_size > size) return;
    if (LOAD_MEMBER(elf, note, Elf32_Nhdr, n_type) == NT_GNU_BUILD_ID && name_size == 4 &&
        memcmp(note + sizeof(Elf32_Nhdr), "GNU", 4) == 0 &&
        value_size <= TELESYM_MAX_BUILD_ID_SIZE) {
      take_build_id(elf, offset + value_at, (size_t)value_size, headers);
    }
    uint64_t next = round_up(value_at + value_size, alignment);
    if (next >= size) size = next;
    offset += next;
    size -= next;
  }
}

// Some linkers and binary editors leave the note outside every PT_NOTE. Note sections come early.
static void search_sections(image* elf, telesym_elf_headers* headers) {
  uint64_t table = FIELD(elf, elf->header, Ehdr, e_shoff);
  uint64_t count = FIELD(elf, elf->header, Ehdr, e_shnum);
  size_t size = SIZE_OF(elf, Shdr);
  if (FIELD(elf, elf->header, Ehdr, e_shentsize) != size) return;
  for (uint64_t i = 0; i < count && i < kMaxSections && headers->build_id_size == 0; ++i) {
    uint8_t section[sizeof(Elf64_Shdr)];
    if (!read_bytes(elf, table + i * size, section, size)) return;
    if (FIELD(elf, section, Shdr, sh_type) != SHT_NOTE) continue;
    search_notes(elf, FIELD(elf, section, Shdr, sh_offset), FIELD(elf, section, Shdr, sh_size),
                 FIELD(elf, section, Shdr, sh_addralign), headers);
  }
}

static telesym_reason read_file_header(image* elf) {
  // No loadable image of either class is shorter than the 64-bit header.
  if (!read_bytes(elf, 0, elf->header, sizeof elf->header)) return TELESYM_REASON_UNREADABLE;
  uint8_t class = elf->header[EI_CLASS];
  uint8_t order = elf->header[EI_DATA];
  elf->is_64_bit = class == ELFCLASS64;
  elf->big_endian = order == ELFDATA2MSB;
  uint64_t count = FIELD(elf, elf->header, Ehdr, e_phnum);
  bool loadable = memcmp(elf->header, ELFMAG, SELFMAG) == 0 &&
                  (elf->is_64_bit || class == ELFCLASS32) &&
                  (elf->big_endian || order == ELFDATA2LSB) &&
                  FIELD(elf, elf->header, Ehdr, e_phentsize) == SIZE_OF(elf, Phdr) && count > 0 &&
                  count * SIZE_OF(elf, Phdr) <= kMaxProgramHeaderBytes;
  return loadable ? TELESYM_REASON_OK : TELESYM_REASON_NOT_ELF;
}

static telesym_reason read_program_headers(image* elf, uint8_t* table, size_t count,
                                           telesym_elf_headers* headers) {
  size_t size = SIZE_OF(elf, Phdr);
  if (!read_bytes(elf, FIELD(elf, elf->header, Ehdr, e_phoff), table, count * size)) {
    return TELESYM_REASON_UNREADABLE;
  }
  for (const uint8_t* entry = table; entry < table + count * size; entry += size) {
    uint64_t type = FIELD(elf, entry, Phdr, p_type);
    telesym_segment segment = {
        .file_offset = FIELD(elf, entry, Phdr, p_offset),
        .virtual_address = FIELD(elf, entry, Phdr, p_vaddr),
        .file_size = FIELD(elf, entry, Phdr, p_filesz),
    };
    if (type == PT_LOAD) headers->segments[headers->segment_count++] = segment;
    if (type == PT_NOTE) {
      search_notes(elf, segment.file_offset, segment.file_size, FIELD(elf, entry, Phdr, p_align),
                   headers);
    }
  }
  if (headers->segment_count == 0) return TELESYM_REASON_NOT_ELF;
  search_sections(elf, headers);
  return headers->build_id_size > 0 ? TELESYM_REASON_OK : TELESYM_REASON_NO_ID;
}

telesym_error telesym_elf_headers_read(telesym_reader reader, telesym_elf_headers* headers) {
  image elf = {.reader = reader, .notes_left = kMaxNotes};
  *headers = (telesym_elf_headers){.reason = read_file_header(&elf)};
  if (headers->reason != TELESYM_REASON_OK) return TELESYM_OK;
  size_t count = (size_t)FIELD(&elf, elf.header, Ehdr, e_phnum);
  headers->segments = malloc(count * sizeof *headers->segments);
  if (headers->segments == NULL) return TELESYM_ERROR_OUT_OF_MEMORY;
  uint8_t* table = malloc(count * SIZE_OF(&elf, Phdr));
  if (table == NULL) return TELESYM_ERROR_OUT_OF_MEMORY;
  headers->reason = read_program_headers(&elf, table, count, headers);
  free(table);
  return TELESYM_OK;
}
