// A file system that can fail any call, and knows what a power cut could leave of a folder.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "server/store/file_system.h"

namespace telesym {

// The bytes of each file, by its path in the folder.
using Image = std::map<std::string, std::string>;

// It works on real files and never really syncs. Only one thread may use it while it has a hook.
class FaultyDisk final : public FileSystem {
 public:
  // Makes a new folder that durably holds `image`. All but the records of use are 100 days old.
  explicit FaultyDisk(const Image& image);
  ~FaultyDisk() override { std::filesystem::remove_all(root_); }

  const std::filesystem::path& root() const { return root_; }

  // The hook runs before each call but its own, and returns the errno to fail with, or 0.
  void SetHook(std::function<int()> hook) { hook_ = std::move(hook); }

  Image Now() const;
  // Unsynced bytes are lost in each of these. Of the unsynced changes to folders there are left:
  // none, all, each alone, and all but each.
  std::set<Image> AfterPowerCut();

  int Open(const std::string& path, File& file) override;
  int Create(std::string& path, File& file) override;
  int Copy(const File& from, const File& to) override;
  int Sync(const File& file) override;
  int Link(const std::string& from, const std::string& to) override;
  int Rename(const std::string& from, const std::string& to) override;
  int Unlink(const std::string& path) override;
  int MakeFolder(const std::string& path) override;
  int RemoveFolder(const std::string& path) override;
  int Stat(const std::string& path, struct stat& info) override;
  int List(const std::string& path, std::vector<std::string>& names) override;

 private:
  using Entries = std::map<std::string, ino_t>;
  using Change = std::pair<ino_t, std::string>;  // A folder, and a name in it.

  struct Node {
    File file;  // Keeps its number from being used again.
    bool is_folder;
    std::string synced_bytes = {};
    Entries synced_entries = {};
  };

  int Fault();
  ino_t Pin(const std::string& path);
  Entries EntriesOf(ino_t folder);
  void MakeDurable(ino_t number);
  void Walk(ino_t number, const std::string& path, std::map<ino_t, Entries>& listings,
            const std::function<bool(const Change&)>& survives, Image& image);

  std::filesystem::path root_;
  std::function<int()> hook_;
  std::map<ino_t, Node> nodes_;
};

}  // namespace telesym
