// Local copies of a remote store's objects, within a limit on their size.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "core/base/file.h"

namespace telesym {

// Thread-safe. The folder holds all the state, so it outlasts the process, other processes may
// share it, and anyone may empty it. A copy that is open outlives its eviction.
class DiskCache {
 public:
  // The least recently used copy of the lowest rank goes first. One of low rank never takes the
  // place of one of high rank.
  enum class Rank { kLow, kHigh };

  struct Name {
    std::string text;
    Rank rank;
  };
  struct Copy {
    File file;  // Read-only.
    std::string version;
  };
  // Fills the file and returns the version of its contents.
  using Fill = absl::FunctionRef<absl::StatusOr<std::string>(const File&)>;

  static absl::StatusOr<std::unique_ptr<DiskCache>> Open(const std::string& folder,
                                                         uint64_t capacity);

  // Nothing if there is no copy, or a damaged one.
  std::optional<Copy> Find(const Name& name) const;
  // Returns what `fill` wrote, read-only, or its error. That replaces the old copy if it fits.
  absl::StatusOr<File> Add(const Name& name, Fill fill);
  void Remove(const Name& name) const;
  // Whether Add would now keep so many bytes.
  bool Fits(Rank rank, uint64_t size);

  // On the cache's disk, but not counted.
  absl::StatusOr<File> CreateScratch() const;

 private:
  DiskCache(const std::filesystem::path& root, uint64_t capacity);

  std::filesystem::path FolderOf(const Name& name) const;
  absl::StatusOr<File> Stage(std::string& path) const;
  void Charge(Rank rank, uint64_t size);
  void Trim();

  const std::filesystem::path copies_;
  const std::filesystem::path staging_;
  const uint64_t capacity_;
  // Trimming goes below the capacity, since each time it has to read the whole folder.
  const uint64_t trimmed_size_;

  std::mutex trim_mutex_;
  std::mutex mutex_;
  // What the last Trim left, and what this process has added since.
  uint64_t size_ = 0;
  uint64_t high_size_ = 0;
  uint64_t added_ = 0;
};

}  // namespace telesym
