#include "server/store/directory_store.h"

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

absl::Status Fault(absl::string_view action, absl::string_view key, int error) {
  return absl::UnavailableError(
      absl::StrCat("the store cannot ", action, " ", key, ": ", std::strerror(error)));
}

int SyncFolder(FileSystem& files, const fs::path& path) {
  File folder(-1);
  const int error = files.Open(path, folder);
  return error != 0 ? error : files.Sync(folder);
}

class DirectoryStore final : public ObjectStore {
 public:
  DirectoryStore(fs::path root, FileSystem& files) : root_(std::move(root)), files_(files) {}

  absl::Status Put(const std::string& key, const File& contents) override {
    return Write(key, contents, &FileSystem::Rename);
  }

  absl::Status PutIfAbsent(const std::string& key, const File& contents) override {
    return Write(key, contents, &FileSystem::Link);
  }

  // An object's bytes are synced before it has a name. Any of its folders may be new.
  absl::Status Sync(const std::string& key) override {
    for (fs::path part = key; !part.empty();) {
      part = part.parent_path();
      const int error = SyncFolder(files_, root_ / part);
      if (error != 0 && (error != ENOENT || part.empty())) return Fault("sync", key, error);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> Read(const std::string& key, uint64_t offset,
                                   uint64_t size) override {
    ASSIGN_OR_RETURN(const File file, Fetch(key));
    absl::StatusOr<std::string> bytes = About(key, file.Read(offset, size));
    if (!bytes.ok()) return AsStoreError(bytes.status());
    return bytes;
  }

  absl::StatusOr<File> Fetch(const std::string& key) override {
    File file(-1);
    const int error = files_.Open(root_ / key, file);
    if (error == 0) return file;
    if (error != ENOENT) return Fault("read", key, error);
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
    if (const int error = files_.Unlink(root_ / key)) {
      return error == ENOENT ? CheckPresent() : Fault("delete", key, error);
    }
    fs::path folder = fs::path(key).parent_path();
    while (!folder.empty() && files_.RemoveFolder(root_ / folder) == 0) {
      folder = folder.parent_path();
    }
    return absl::OkStatus();
  }

  absl::StatusOr<File> CreateScratch() override {
    std::string path = root_ / kStaging / "XXXXXX";
    File file(-1);
    if (const int error = files_.Create(path, file)) return Fault("write", "a scratch file", error);
    files_.Unlink(path);
    return file;
  }

 private:
  using Place = int (FileSystem::*)(const std::string& from, const std::string& to);

  // An unmounted disk must not read as an empty store.
  absl::Status CheckPresent() const {
    struct stat info = {};
    const int error = files_.Stat(root_ / kStaging, info);
    return error == 0 ? absl::OkStatus() : Fault("find", "its directory", error);
  }

  // The root is never made here: it may have gone away since the write began.
  absl::Status MakeFolders(const std::string& key) const {
    RETURN_IF_ERROR(CheckPresent());
    fs::path folder = root_;
    for (const fs::path& part : fs::path(key).parent_path()) {
      folder /= part;
      const int error = files_.MakeFolder(folder);
      if (error != 0 && error != EEXIST && error != ENOENT) return Fault("write", key, error);
    }
    return absl::OkStatus();
  }

  absl::Status Write(const std::string& key, const File& contents, Place place) {
    std::string staged = root_ / kStaging / "XXXXXX";
    File file(-1);
    if (const int error = files_.Create(staged, file)) return Fault("write", key, error);
    const absl::Cleanup remove_staged = [&] { files_.Unlink(staged); };
    if (const int error = files_.Copy(contents, file)) return Fault("write", key, error);
    if (const int error = files_.Sync(file)) return Fault("write", key, error);

    // A Delete may prune the folder between its creation and its use.
    for (int attempt = 0;; ++attempt) {
      const int error = (files_.*place)(staged, root_ / key);
      if (error == 0) return Sync(key);
      if (error == EEXIST) return absl::AlreadyExistsError(absl::StrCat(key, " exists"));
      if (error != ENOENT || attempt == 100) return Fault("write", key, error);
      RETURN_IF_ERROR(MakeFolders(key));
    }
  }

  // The keys in `folder`, sorted. A subfolder ends in a slash, and so sorts as its keys do.
  absl::StatusOr<std::vector<std::string>> Children(const std::string& folder) const {
    std::vector<std::string> keys;
    if (const int error = files_.List(root_ / folder, keys)) {
      if (error != ENOENT) return Fault("list", folder, error);
      RETURN_IF_ERROR(CheckPresent());
    }
    // A store may be the top of a file system, where only root can read lost+found.
    std::erase_if(keys,
                  [](const std::string& name) { return name[0] == '.' || name == "lost+found/"; });
    for (std::string& name : keys) name.insert(0, folder);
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
        const int error = files_.Stat(root_ / key, info);
        if (error == 0) {
          objects.push_back({std::move(key), static_cast<uint64_t>(info.st_size),
                             absl::TimeFromTimespec(info.st_mtim)});
        } else if (error != ENOENT) {
          return Fault("list", key, error);
        }
      }
    }
    return absl::OkStatus();
  }

  const fs::path root_;
  FileSystem& files_;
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

absl::StatusOr<std::unique_ptr<ObjectStore>> OpenDirectoryStore(const std::string& root,
                                                                FileSystem& files) try {
  fs::create_directories(fs::path(root) / kStaging);
  const fs::path path = fs::canonical(root);
  RemoveAbandoned(path / kStaging);
  // The folders above may be new too. One that we may not read is not.
  for (fs::path folder = path; folder.has_relative_path();) {
    folder = folder.parent_path();
    SyncFolder(files, folder);
  }
  return std::make_unique<DirectoryStore>(path, files);
} catch (const fs::filesystem_error& error) {
  return Fault("be opened at", root, error.code().value());
}

}  // namespace telesym
