#define _GNU_SOURCE

#include "client/agent/reader.h"

#include <errno.h>
#include <unistd.h>

bool telesym_read_at(int fd, uint64_t offset, void* out, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t got =
        TEMP_FAILURE_RETRY(pread64(fd, (char*)out + done, size - done, (off64_t)(offset + done)));
    if (got <= 0) return false;
    done += (size_t)got;
  }
  return true;
}
