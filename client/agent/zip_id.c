// This must find the directory just as core/archive does.

#include "client/agent/zip_id.h"

#include "client/agent/sha256.h"

enum { kEndSize = 22, kLocatorSize = 20, kEnd64Size = 56, kMaxTailSize = 64 << 20 };
enum { kBlockSize = 4096 };

static uint64_t load(const uint8_t* bytes, size_t size) {
  uint64_t value = 0;
  while (size > 0) value = value << 8 | bytes[--size];
  return value;
}

// The end record is the last one whose comment runs to the end of the file.
static bool find_end(telesym_reader file, uint64_t size, uint64_t* offset, uint8_t end[kEndSize]) {
  uint8_t block[kBlockSize];
  uint64_t block_at = size;
  for (uint64_t comment = 0; comment <= UINT16_MAX && comment + kEndSize <= size; ++comment) {
    *offset = size - comment - kEndSize;
    if (*offset < block_at) {
      uint64_t limit = *offset + kEndSize;
      block_at = limit > sizeof block ? limit - sizeof block : 0;
      if (!file.read(file.context, block_at, block, (size_t)(limit - block_at))) return false;
    }
    const uint8_t* record = block + (*offset - block_at);
    if (memcmp(record, "PK\5\6", 4) == 0 && load(record + 20, 2) == comment) {
      memcpy(end, record, kEndSize);
      return true;
    }
  }
  return false;
}

static bool find_directory(telesym_reader file, uint64_t size, uint64_t* offset) {
  uint64_t end_at;
  uint8_t end[kEndSize];
  if (!find_end(file, size, &end_at, end)) return false;
  *offset = load(end + 16, 4);
  bool full =
      load(end + 10, 2) == UINT16_MAX || load(end + 12, 4) == UINT32_MAX || *offset == UINT32_MAX;
  uint8_t locator[kLocatorSize];
  if (full && file.read(file.context, end_at - sizeof locator, locator, sizeof locator) &&
      memcmp(locator, "PK\6\7", 4) == 0) {
    uint8_t end64[kEnd64Size];
    if (!file.read(file.context, load(locator + 8, 8), end64, sizeof end64) ||
        memcmp(end64, "PK\6\6", 4) != 0) {
      return false;
    }
    *offset = load(end64 + 48, 8);
  }
  return *offset <= end_at;
}

bool telesym_is_zip(const telesym_mapped_file* file) {
  return file->head_size >= 4 && memcmp(file->head, "PK\3\4", 4) == 0;
}

bool telesym_zip_digest(telesym_mapped_file* file, uint8_t digest[32]) {
  uint64_t offset;
  if (!find_directory(telesym_mapped_file_reader(file), file->size, &offset) ||
      file->size - offset > kMaxTailSize) {
    return false;
  }
  telesym_sha256 hash;
  telesym_sha256_start(&hash);
  for (uint8_t block[kBlockSize]; offset < file->size; offset += sizeof block) {
    size_t size = file->size - offset < sizeof block ? (size_t)(file->size - offset) : sizeof block;
    if (!telesym_read_at(file->fd, offset, block, size)) return false;
    telesym_sha256_add(&hash, block, size);
  }
  telesym_sha256_finish(&hash, digest);
  return true;
}
