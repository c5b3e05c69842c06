#include "client/agent/maps_line.h"

static bool take_number(char** cursor, unsigned base, char terminator, uint64_t* value) {
  char* at = *cursor;
  for (*value = 0; *at != terminator; ++at) {
    unsigned digit = base;
    if (*at >= '0' && *at <= '9') digit = (unsigned)(*at - '0');
    if (*at >= 'a' && *at <= 'f') digit = (unsigned)(*at - 'a') + 10;
    if (digit >= base || __builtin_mul_overflow(*value, base, value) ||
        __builtin_add_overflow(*value, digit, value)) {
      return false;
    }
  }
  if (at == *cursor) return false;
  *cursor = at + 1;
  return true;
}

// A line is "start-end perms offset major:minor inode ", then padding and the name, if any.
char* telesym_maps_line_parse(char* line, telesym_mapping* mapping, const char** permissions) {
  uint64_t major;
  uint64_t minor;
  if (!take_number(&line, 16, '-', &mapping->start)) return NULL;
  if (!take_number(&line, 16, ' ', &mapping->end) || mapping->end <= mapping->start) return NULL;
  if (strcspn(line, " ") != 4 || line[4] != ' ') return NULL;
  *permissions = line;
  line += 5;
  if (!take_number(&line, 16, ' ', &mapping->file_offset)) return NULL;
  if (!take_number(&line, 16, ':', &major) || !take_number(&line, 16, ' ', &minor)) return NULL;
  if (!take_number(&line, 10, ' ', &mapping->inode)) return NULL;
  mapping->device_major = (uint32_t)major;
  mapping->device_minor = (uint32_t)minor;
  return line + strspn(line, " ");
}
