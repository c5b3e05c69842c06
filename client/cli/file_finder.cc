#include "client/cli/file_finder.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <system_error>
#include <utility>

#include "core/base/file.h"
#include "core/base/status_macros.h"
#include "core/convert/convert.h"

namespace telesym::cli {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<bool> IsWanted(const std::string& path) {
  ASSIGN_OR_RETURN(const File file, File::Open(path));
  ASSIGN_OR_RETURN(const std::string head, About(path, file.Read(0, kHeadSize)));
  return HasKnownFormat(AsBytes(head));
}

class Finder {
 public:
  void AddNamed(const std::string& path) {
    struct stat info = {};
    if (stat(path.c_str(), &info) != 0) {
      found_.errors.push_back(ErrnoError(path));
    } else if (S_ISDIR(info.st_mode)) {
      AddDirectory(path);
    } else {
      AddFile(path);
    }
  }

  FoundFiles Take() { return std::move(found_); }

 private:
  bool IsNew(const fs::path& path) {
    struct stat info = {};
    return stat(path.c_str(), &info) != 0 || seen_.emplace(info.st_dev, info.st_ino).second;
  }

  void AddFile(const fs::path& path) {
    if (IsNew(path)) found_.paths.push_back(path);
  }

  void AddDirectory(const fs::path& path) {
    if (!IsNew(path)) return;
    std::error_code error;
    std::vector<fs::directory_entry> entries;
    for (fs::directory_iterator next(path, error); !error && next != end(next);
         next.increment(error)) {
      entries.push_back(*next);
    }
    if (error) found_.errors.push_back(absl::ErrnoToStatus(error.value(), path.string()));
    std::ranges::sort(entries);
    for (const fs::directory_entry& entry : entries) AddEntry(entry);
  }

  void AddEntry(const fs::directory_entry& entry) {
    std::error_code error;
    if (!entry.is_symlink(error) && entry.is_directory(error)) return AddDirectory(entry.path());
    const absl::StatusOr<bool> wanted =
        entry.is_regular_file(error) ? IsWanted(entry.path()) : false;
    if (!wanted.ok()) {
      found_.errors.push_back(wanted.status());
    } else if (*wanted) {
      AddFile(entry.path());
    } else {
      ++found_.skipped;
    }
  }

  FoundFiles found_;
  std::set<std::pair<dev_t, ino_t>> seen_;
};

}  // namespace

FoundFiles FindFiles(const std::vector<std::string>& paths) {
  Finder finder;
  for (const std::string& path : paths) finder.AddNamed(path);
  return finder.Take();
}

}  // namespace telesym::cli
