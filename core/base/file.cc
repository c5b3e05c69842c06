#include "core/base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "core/base/status_macros.h"

namespace telesym {

absl::Status ErrnoError(absl::string_view action) { return absl::ErrnoToStatus(errno, action); }

absl::StatusOr<File> File::Open(const std::string& path) {
  // O_NONBLOCK, or opening a FIFO would wait for a writer.
  File file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat info = {};
  if (file.fd() < 0 || fstat(file.fd(), &info) != 0) return ErrnoError(path);
  if (!S_ISREG(info.st_mode)) return absl::InvalidArgumentError(path + ": not a regular file");
  return file;
}

absl::StatusOr<File> File::CreateUnnamed(const std::string& directory) {
  std::string path = directory + "/unnamed-XXXXXX";
  File file(mkostemp(path.data(), O_CLOEXEC));
  if (file.fd() < 0) return ErrnoError("cannot create a file in " + directory);
  unlink(path.c_str());
  return file;
}

absl::StatusOr<File> File::InMemory(absl::string_view contents) {
  File file(memfd_create("telesym", MFD_CLOEXEC));
  if (file.fd() < 0) return ErrnoError("cannot create a file in memory");
  RETURN_IF_ERROR(file.Write(AsBytes(contents)));
  return file;
}

File::~File() {
  if (fd_ >= 0) close(fd_);
}

absl::StatusOr<uint64_t> File::Size() const {
  struct stat info = {};
  if (fstat(fd_, &info) != 0) return ErrnoError("cannot get a file's size");
  return static_cast<uint64_t>(info.st_size);
}

absl::StatusOr<std::string> File::Read(uint64_t offset, uint64_t size) const {
  ASSIGN_OR_RETURN(const uint64_t file_size, Size());
  std::string data(std::min(size, file_size - std::min(offset, file_size)), '\0');
  for (size_t done = 0; done < data.size();) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pread(fd_, data.data() + done, data.size() - done, offset + done));
    if (count < 0) return ErrnoError("cannot read");
    if (count == 0) data.resize(done);
    done += count;
  }
  return data;
}

absl::Status File::Write(Bytes bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(fd_, bytes.data(), bytes.size()));
    // A full disk says nothing of what was being written, and may pass.
    if (count < 0 && (errno == ENOSPC || errno == EDQUOT)) {
      return absl::UnavailableError(ErrnoError("cannot write").message());
    }
    if (count < 0) return ErrnoError("cannot write");
    bytes = bytes.subspan(count);
  }
  return absl::OkStatus();
}

}  // namespace telesym
