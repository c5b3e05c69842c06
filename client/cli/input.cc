#include "client/cli/input.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>

#include "core/base/file.h"

namespace telesym::cli {

bool InputIsReady(int fd, absl::Duration wait) {
  pollfd input = {.fd = fd, .events = POLLIN, .revents = 0};
  const int timeout_ms = wait == absl::InfiniteDuration() ? -1 : absl::ToInt64Milliseconds(wait);
  return TEMP_FAILURE_RETRY(poll(&input, 1, timeout_ms)) > 0;
}

absl::StatusOr<std::string> ReadSome(int fd) {
  std::string bytes(64 << 10, '\0');
  ssize_t count = 0;
  do {
    count = TEMP_FAILURE_RETRY(read(fd, bytes.data(), bytes.size()));
    // A parent may have left the pipe non-blocking.
  } while (count < 0 && errno == EAGAIN && InputIsReady(fd, absl::InfiniteDuration()));
  if (count < 0) return ErrnoError("cannot read it");
  bytes.resize(count);
  return bytes;
}

}  // namespace telesym::cli
