#include "server/store/file_system.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

namespace telesym {
namespace {

int ErrorOf(ssize_t result) { return result < 0 ? errno : 0; }

int Adopt(int fd, File& file) {
  if (fd < 0) return errno;
  file = File(fd);
  return 0;
}

}  // namespace

FileSystem& FileSystem::Real() {
  static FileSystem& real = *new FileSystem;
  return real;
}

int FileSystem::Open(const std::string& path, File& file) {
  return Adopt(open(path.c_str(), O_RDONLY | O_CLOEXEC), file);
}

int FileSystem::Create(std::string& path, File& file) {
  return Adopt(mkostemp(path.data(), O_CLOEXEC), file);
}

int FileSystem::Copy(const File& from, const File& to) {
  off_t offset = 0;
  ssize_t count = 0;
  do {
    count = TEMP_FAILURE_RETRY(sendfile(to.fd(), from.fd(), &offset, 1 << 30));
  } while (count > 0);
  return ErrorOf(count);
}

int FileSystem::Sync(const File& file) { return ErrorOf(fsync(file.fd())); }

int FileSystem::Link(const std::string& from, const std::string& to) {
  return ErrorOf(link(from.c_str(), to.c_str()));
}

int FileSystem::Rename(const std::string& from, const std::string& to) {
  return ErrorOf(rename(from.c_str(), to.c_str()));
}

int FileSystem::Unlink(const std::string& path) { return ErrorOf(unlink(path.c_str())); }

int FileSystem::MakeFolder(const std::string& path) { return ErrorOf(mkdir(path.c_str(), 0777)); }

int FileSystem::RemoveFolder(const std::string& path) { return ErrorOf(rmdir(path.c_str())); }

int FileSystem::Stat(const std::string& path, struct stat& info) {
  return ErrorOf(stat(path.c_str(), &info));
}

int FileSystem::List(const std::string& path, std::vector<std::string>& names) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code vanished;
    names.push_back(entry->path().filename().string() + (entry->is_directory(vanished) ? "/" : ""));
  }
  return error.value();
}

}  // namespace telesym
