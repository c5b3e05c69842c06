#include "client/cli/spool.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "core/base/status_macros.h"

namespace telesym::cli {
namespace {

std::string Directory() {
  const char* directory = std::getenv("TMPDIR");
  return directory != nullptr && *directory != '\0' ? directory : "/tmp";
}

absl::Status Copy(const File& from, const File& to) {
  for (uint64_t offset = 0;;) {
    ASSIGN_OR_RETURN(const std::string chunk, from.Read(offset, 1 << 20));
    if (chunk.empty()) return absl::OkStatus();
    RETURN_IF_ERROR(to.Write(AsBytes(chunk)));
    offset += chunk.size();
  }
}

absl::Status Replace(const File& from, const std::string& path, mode_t mode) {
  // Follows a link, as writing to it would.
  std::error_code error;
  const std::filesystem::path target = std::filesystem::weakly_canonical(path, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot write");
  std::string temporary = target.parent_path() / ".telesym-XXXXXX";
  const File to(mkostemp(temporary.data(), O_CLOEXEC));
  if (to.fd() < 0) return ErrnoError("cannot write");
  absl::Cleanup remove = [&] { unlink(temporary.c_str()); };
  RETURN_IF_ERROR(Copy(from, to));
  // The mask can only be read by setting it.
  const mode_t mask = umask(0);
  umask(mask);
  struct stat old = {};
  if (stat(target.c_str(), &old) == 0) mode &= old.st_mode;
  if (fchmod(to.fd(), mode & 0666 & ~mask) != 0 || fsync(to.fd()) != 0 ||
      rename(temporary.c_str(), target.c_str()) != 0) {
    return ErrnoError("cannot write");
  }
  std::move(remove).Cancel();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<File> NewSpool() { return About("TMPDIR", File::CreateUnnamed(Directory())); }

absl::Status AppendToSpool(const File& spool, absl::string_view bytes) {
  return About("a temporary file in " + Directory() + " (TMPDIR)", spool.Write(AsBytes(bytes)));
}

absl::Status SaveSpool(const File& spool, const std::string& path, mode_t mode) {
  if (path == "-") return About("standard output", Copy(spool, File(dup(STDOUT_FILENO))));
  struct stat info = {};
  if (stat(path.c_str(), &info) != 0 || S_ISREG(info.st_mode)) {
    return About(path, Replace(spool, path, mode));
  }
  const File to(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  return to.fd() < 0 ? ErrnoError(path) : About(path, Copy(spool, to));
}

}  // namespace telesym::cli
