#include "server/store/directory_store.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "core/base/status_macros.h"

namespace telesym {
namespace {

namespace fs = std::filesystem;

// Objects are written here and then linked into place. No key starts with a dot.
constexpr char kStaging[] = ".staging";
// Another daemon may share the directory, so only a staged file this old is surely abandoned.
constexpr std::chrono::hours kAbandonedAfter{24};

absl::Status Fault(absl::string_view action, absl::string_view key, int error = errno) {
  return absl::UnavailableError(
      absl::StrCat("the store cannot ", action, " ", key, ": ", std::strerror(error)));
}

bool CopyAll(const File& from, const File& to) {
  off_t offset = 0;
  ssize_t count = 0;
  do {
    count = TEMP_FAILURE_RETRY(sendfile(to.fd(), from.fd(), &offset, 1 << 30));
  } while (count > 0);
  return count == 0;
}

bool SyncFolder(const fs::path& path) {
  const File folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return folder.fd() >= 0 && fsync(folder.fd()) == 0;
}

class DirectoryStore final : public ObjectStore {
 public:
  explicit DirectoryStore(fs::path root) : root_(std::move(root)) {}

  absl::Status Put(const std::string& key, const File& contents) override {
    return Write(key, contents, rename);
  }

  absl::Status PutIfAbsent(const std::string& key, const File& contents) override {
    return Write(key, contents, link);
  }

  absl::StatusOr<std::string> Read(const std::string& key, uint64_t offset,
                                   uint64_t size) override {
    ASSIGN_OR_RETURN(const File file, Fetch(key));
    absl::StatusOr<std::string> bytes = About(key, file.Read(offset, size));
    if (!bytes.ok()) return AsStoreError(bytes.status());
    return bytes;
  }

  absl::StatusOr<File> Fetch(const std::string& key) override {
    File file(open((root_ / key).c_str(), O_RDONLY | O_CLOEXEC));
    if (file.fd() >= 0) return file;
    if (errno != ENOENT) return Fault("read", key);
    RETURN_IF_ERROR(CheckPresent());
    return absl::NotFoundError(absl::StrCat("the store has no ", key));
  }

  absl::StatusOr<std::vector<ObjectInfo>> List(const std::string& folder, const std::string& after,
                                               uint64_t limit) override {
    std::vector<ObjectInfo> objects;
    RETURN_IF_ERROR(Walk(folder, after, limit, objects));
    return objects;
  }

  absl::Status Delete(const std::string& key) override {
    if (unlink((root_ / key).c_str()) != 0) {
      return errno == ENOENT ? CheckPresent() : Fault("delete", key);
    }
    fs::path folder = fs::path(key).parent_path();
    while (!folder.empty() && rmdir((root_ / folder).c_str()) == 0) folder = folder.parent_path();
    return absl::OkStatus();
  }

  absl::StatusOr<File> CreateScratch() override {
    absl::StatusOr<File> file = File::CreateUnnamed(root_ / kStaging);
    if (!file.ok()) return AsStoreError(file.status());
    return file;
  }

 private:
  // An unmounted disk must not read as an empty store.
  absl::Status CheckPresent() const {
    if (access((root_ / kStaging).c_str(), F_OK) == 0) return absl::OkStatus();
    return Fault("find", "its directory");
  }

  absl::Status Write(const std::string& key, const File& contents,
                     int (*place)(const char* from, const char* to)) const {
    std::string staged = root_ / kStaging / "XXXXXX";
    const File file(mkostemp(staged.data(), O_CLOEXEC));
    if (file.fd() < 0) return Fault("write", key);
    absl::Cleanup remove_staged = [&] { unlink(staged.c_str()); };
    if (!CopyAll(contents, file) || fsync(file.fd()) != 0) return Fault("write", key);

    const fs::path path = root_ / key;
    // A Delete may prune the folder between its creation and its use.
    for (int attempt = 0; place(staged.c_str(), path.c_str()) != 0; ++attempt) {
      if (errno == EEXIST) return absl::AlreadyExistsError(absl::StrCat(key, " exists"));
      if (errno != ENOENT || attempt == 100) return Fault("write", key);
      RETURN_IF_ERROR(CheckPresent());
      // The root is never made here: it may have gone away since the write began.
      fs::path folder = root_;
      for (const fs::path& part : fs::path(key).parent_path()) {
        folder /= part;
        if (mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST && errno != ENOENT) {
          return Fault("write", key);
        }
      }
    }
    // Another writer may have made any of these folders, and not yet synced it.
    for (fs::path part = key; !part.empty();) {
      part = part.parent_path();
      if (!SyncFolder(root_ / part) && errno != ENOENT) return Fault("sync", key);
    }
    return absl::OkStatus();
  }

  // The keys in `folder`, sorted. A subfolder ends in a slash, and so sorts as its keys do.
  absl::StatusOr<std::vector<std::string>> Children(const std::string& folder) const {
    std::vector<std::string> keys;
    std::error_code error;
    for (fs::directory_iterator entry(root_ / folder, error), end; !error && entry != end;
         entry.increment(error)) {
      const std::string name = entry->path().filename();
      std::error_code vanished;
      // A store may be the top of a file system, where only root can read lost+found.
      if (name[0] != '.' && name != "lost+found")
        keys.push_back(folder + name + (entry->is_directory(vanished) ? "/" : ""));
    }
    if (error && error.value() != ENOENT) return Fault("list", folder, error.value());
    if (error) RETURN_IF_ERROR(CheckPresent());
    std::ranges::sort(keys);
    return keys;
  }

  absl::Status Walk(const std::string& folder, const std::string& after, uint64_t limit,
                    std::vector<ObjectInfo>& objects) const {
    ASSIGN_OR_RETURN(std::vector<std::string> keys, Children(folder));
    for (std::string& key : keys) {
      if (objects.size() >= limit) break;
      if (key.back() == '/') {
        if (key < after && !absl::StartsWith(after, key)) continue;
        RETURN_IF_ERROR(Walk(key, after, limit, objects));
      } else if (key > after) {
        struct stat info = {};
        if (stat((root_ / key).c_str(), &info) == 0) {
          objects.push_back({std::move(key), static_cast<uint64_t>(info.st_size),
                             absl::TimeFromTimespec(info.st_mtim)});
        } else if (errno != ENOENT) {
          return Fault("list", key);
        }
      }
    }
    return absl::OkStatus();
  }

  const fs::path root_;
};

void RemoveAbandoned(const fs::path& staging) {
  for (const fs::directory_entry& entry : fs::directory_iterator(staging)) {
    std::error_code vanished;
    const fs::file_time_type written = entry.last_write_time(vanished);
    if (!vanished && written < fs::file_time_type::clock::now() - kAbandonedAfter) {
      fs::remove(entry, vanished);
    }
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<ObjectStore>> OpenDirectoryStore(const std::string& root) try {
  fs::create_directories(fs::path(root) / kStaging);
  const fs::path path = fs::canonical(root);
  RemoveAbandoned(path / kStaging);
  // The folders above may be new too. One that we may not read is not.
  for (fs::path folder = path; folder.has_relative_path();) {
    folder = folder.parent_path();
    SyncFolder(folder);
  }
  return std::make_unique<DirectoryStore>(path);
} catch (const fs::filesystem_error& error) {
  return Fault("be opened at", root, error.code().value());
}

}  // namespace telesym
