#include "client/cli/file_finder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <set>
#include <system_error>
#include <utility>

#include "client/cli/spool.h"
#include "core/base/file.h"
#include "core/base/status_macros.h"

namespace telesym::cli {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<File> SpoolStream(int fd, const UnpackLimits& limits) {
  ASSIGN_OR_RETURN(File spool, NewSpool());
  std::string chunk(64 << 10, '\0');
  for (uint64_t size = 0;;) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(fd, chunk.data(), chunk.size()));
    if (count < 0) return ErrnoError("cannot read");
    if (count == 0) return spool;
    size += count;
    if (size > limits.member_size) return MemberTooLarge(limits);
    RETURN_IF_ERROR(AppendToSpool(spool, absl::string_view(chunk.data(), count)));
  }
}

absl::StatusOr<File> OpenNamed(const std::string& path, const UnpackLimits& limits) {
  File file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  struct stat info = {};
  if (file.fd() < 0 || fstat(file.fd(), &info) != 0) return ErrnoError(path);
  // The files of /proc claim to be empty.
  if (S_ISREG(info.st_mode) && info.st_size > 0) return file;
  return About(path, SpoolStream(file.fd(), limits));
}

class Finder {
 public:
  Finder(const UnpackLimits& limits, FileSink& sink) : limits_(limits), sink_(sink) {}

  absl::Status AddNamed(const std::string& path) {
    if (path == "-") {
      return AddFile("stdin", About("stdin", SpoolStream(STDIN_FILENO, limits_)), IfUnknown::kTake);
    }
    if (std::error_code error; fs::is_directory(path, error)) return AddDirectory(path);
    if (!IsNew(path)) return absl::OkStatus();
    return AddFile(path, OpenNamed(path, limits_), IfUnknown::kTake);
  }

 private:
  bool IsNew(const fs::path& path) {
    struct stat info = {};
    return stat(path.c_str(), &info) != 0 || seen_.emplace(info.st_dev, info.st_ino).second;
  }

  absl::Status AddFile(const fs::path& path, const absl::StatusOr<File>& file,
                       IfUnknown if_unknown) {
    if (file.ok()) return Unpack({*file, path, path.filename()}, if_unknown, limits_, sink_);
    sink_.Fail(file.status());
    return absl::OkStatus();
  }

  absl::Status AddDirectory(const fs::path& path) {
    if (!IsNew(path)) return absl::OkStatus();
    std::error_code error;
    std::vector<fs::directory_entry> entries;
    for (fs::directory_iterator next(path, error); !error && next != end(next);
         next.increment(error)) {
      entries.push_back(*next);
    }
    if (error) sink_.Fail(absl::ErrnoToStatus(error.value(), path.string()));
    std::ranges::sort(entries);
    for (const fs::directory_entry& entry : entries) RETURN_IF_ERROR(AddEntry(entry));
    return absl::OkStatus();
  }

  absl::Status AddEntry(const fs::directory_entry& entry) {
    std::error_code error;
    if (!entry.is_symlink(error) && entry.is_directory(error)) return AddDirectory(entry.path());
    if (!entry.is_regular_file(error)) {
      sink_.Skip();
    } else if (IsNew(entry.path())) {
      return AddFile(entry.path(), File::Open(entry.path()), IfUnknown::kSkip);
    }
    return absl::OkStatus();
  }

  const UnpackLimits& limits_;
  FileSink& sink_;
  std::set<std::pair<dev_t, ino_t>> seen_;
};

}  // namespace

absl::Status FindFiles(const std::vector<std::string>& paths, const UnpackLimits& limits,
                       FileSink& sink) {
  Finder finder(limits, sink);
  for (const std::string& path : paths) RETURN_IF_ERROR(finder.AddNamed(path));
  return absl::OkStatus();
}

}  // namespace telesym::cli
