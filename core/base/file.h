// An open file, closed on destruction.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "core/base/bytes.h"

namespace telesym {

// The error in `errno`, as "action: cause".
absl::Status ErrnoError(absl::string_view action);

class File {
 public:
  // Opens a regular file for reading.
  static absl::StatusOr<File> Open(const std::string& path);
  // A file with no name on the file system of `directory`. It vanishes when closed.
  static absl::StatusOr<File> CreateUnnamed(const std::string& directory);
  // A file that lives in memory and holds `contents`.
  static absl::StatusOr<File> InMemory(absl::string_view contents = {});

  // Takes ownership of `fd`.
  explicit File(int fd) : fd_(fd) {}
  File(File&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~File();

  int fd() const { return fd_; }
  absl::StatusOr<uint64_t> Size() const;
  // Up to `size` bytes from `offset`: fewer only at the end of the file.
  absl::StatusOr<std::string> Read(uint64_t offset, uint64_t size) const;
  // Writes all of `bytes` at the file's position.
  absl::Status Write(Bytes bytes) const;

 private:
  int fd_;
};

}  // namespace telesym
