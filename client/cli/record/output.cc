#include "client/cli/record/output.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "client/cli/console.h"
#include "core/base/file.h"
#include "core/base/status_macros.h"

namespace telesym::cli {

namespace fs = std::filesystem;

absl::StatusOr<Output> Output::Create(const std::string& path, bool series) {
  std::error_code error;
  fs::path file = path;
  if (fs::is_directory(file, error) || !file.has_filename()) file /= kDefaultOutput;
  if (path == "-" || fs::is_other(file, error)) {
    return absl::InvalidArgumentError("cannot write " + path +
                                      ": -o takes a regular file or a folder");
  }
  if (series && !file.has_extension()) {
    return absl::NotFoundError("cannot write " + path +
                               ": there is no such folder, and a series' name needs an extension");
  }
  // Renaming must replace what a link leads to, not the link.
  if (fs::is_symlink(file, error)) file = fs::weakly_canonical(file, error);
  const std::string folder = file.has_parent_path() ? file.parent_path().string() : ".";
  RETURN_IF_ERROR(About("cannot write " + path, File::CreateUnnamed(folder).status()));
  return Output(file, series);
}

std::string Output::PathAt(absl::Time start) const {
  if (!series_) return path_;
  std::string name = path_.filename();
  // With milliseconds, since an interval may be shorter than a second.
  name.insert(std::min(name.find('.', 1), name.size()),
              absl::FormatTime("-%Y%m%dT%H%M%E3SZ", start, absl::UTCTimeZone()));
  return path_.parent_path() / name;
}

absl::Status WriteAtomically(const std::string& path, absl::string_view contents) {
  std::string temporary = fs::path(path).parent_path() / ".telesym-XXXXXX";
  const File file(mkostemp(temporary.data(), O_CLOEXEC));
  if (file.fd() < 0) return ErrnoError("cannot write " + path);
  absl::Status status = About(path, file.Write(AsBytes(contents)));
  if (status.ok() && std::rename(temporary.c_str(), path.c_str()) != 0) {
    status = ErrnoError("cannot write " + path);
  }
  if (status.ok()) return status;
  unlink(temporary.c_str());
  // UNAVAILABLE would be taken for the daemon's.
  return absl::FailedPreconditionError(status.message());
}

void Say(absl::string_view message) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  Warn(message);
}

}  // namespace telesym::cli
