// A copy is the file copies/RANK-HASH/CHECKSUM-VERSION, where HASH is of its name and VERSION is in
// hex. Its time of modification is its last use. Nothing is synced: the checksum shows up what a
// crash has torn.

#include "server/store/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <chrono>
#include <tuple>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "core/base/sha256.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "server/store/object_store.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

namespace fs = std::filesystem;

// Only what is named so is ever removed, whatever else the folder holds.
constexpr char kLowPrefix[] = "telesym-low-";
constexpr char kHighPrefix[] = "telesym-high-";
constexpr char kStagedPrefix[] = "telesym-";

constexpr uint64_t kBlockSize = 4096;
// The folder is measured again after this share of the capacity, as others may be adding too.
constexpr uint64_t kRecountShare = 16;
constexpr std::chrono::hours kAbandonedAfter{1};

// Whole blocks, and one for the copy's folder.
uint64_t ChargeOf(uint64_t size) { return ((size + kBlockSize - 1) / kBlockSize + 1) * kBlockSize; }

std::vector<fs::path> Children(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    paths.push_back(entry->path());
  }
  return paths;
}

// The umask must not open other people's debug files to every local user.
void MakePrivateFolder(const fs::path& folder) {
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), S_IRWXU);
}

absl::StatusOr<std::string> ChecksumOf(const File& file) {
  constexpr uint64_t kStep = 64 << 10;
  uint64_t hash = 0;
  for (uint64_t offset = 0;; offset += kStep) {
    ASSIGN_OR_RETURN(const std::string bytes, file.Read(offset, kStep));
    if (bytes.empty()) return absl::StrFormat("%016x", hash);
    hash = XXH3_64bits_withSeed(bytes.data(), bytes.size(), hash);
  }
}

// The kernel's own idea of "now" is too coarse to order uses by.
void MarkUsed(const File& file) {
  timespec times[2] = {};
  clock_gettime(CLOCK_REALTIME, &times[0]);
  times[1] = times[0];
  futimens(file.fd(), times);
}

void RemoveCopy(const fs::path& path) {
  unlink(path.c_str());
  rmdir(path.parent_path().c_str());
}

void RemoveAbandoned(const fs::path& staging) {
  for (const fs::path& path : Children(staging)) {
    std::error_code vanished;
    const fs::file_time_type written = fs::last_write_time(path, vanished);
    if (!vanished && written < fs::file_time_type::clock::now() - kAbandonedAfter &&
        absl::StartsWith(path.filename().string(), kStagedPrefix)) {
      unlink(path.c_str());
    }
  }
}

struct Entry {
  bool high;
  absl::Time used;
  uint64_t charge;
  std::string path;
};

std::vector<Entry> InOrderOfEviction(const fs::path& copies) {
  std::vector<Entry> entries;
  for (const fs::path& folder : Children(copies)) {
    const std::string name = folder.filename();
    const bool high = absl::StartsWith(name, kHighPrefix);
    if (!high && !absl::StartsWith(name, kLowPrefix)) continue;
    for (const fs::path& path : Children(folder)) {
      struct stat info = {};
      if (stat(path.c_str(), &info) != 0) continue;
      entries.push_back({high, absl::TimeFromTimespec(info.st_mtim), ChargeOf(info.st_size), path});
    }
  }
  std::ranges::sort(entries, {}, [](const Entry& e) { return std::tuple(e.high, e.used); });
  return entries;
}

}  // namespace

DiskCache::DiskCache(const fs::path& root, uint64_t capacity)
    : copies_(root / "copies"),
      staging_(root / "staging"),
      capacity_(capacity),
      trimmed_size_(capacity - capacity / 10) {}

absl::StatusOr<std::unique_ptr<DiskCache>> DiskCache::Open(const std::string& folder,
                                                           uint64_t capacity) {
  std::unique_ptr<DiskCache> cache(new DiskCache(folder, capacity));
  RETURN_IF_ERROR(cache->CreateScratch().status());
  cache->Trim();
  return cache;
}

fs::path DiskCache::FolderOf(const Name& name) const {
  return copies_ / absl::StrCat(name.rank == Rank::kHigh ? kHighPrefix : kLowPrefix,
                                absl::BytesToHexString(Sha256::Of(AsBytes(name.text))));
}

absl::StatusOr<File> DiskCache::Stage(std::string& path) const {
  MakePrivateFolder(staging_);
  path = staging_ / absl::StrCat(kStagedPrefix, "XXXXXX");
  File file(mkostemp(path.data(), O_CLOEXEC));
  if (file.fd() >= 0) return file;
  return AsStoreError(ErrnoError("the disk cache cannot write in " + staging_.string()));
}

absl::StatusOr<File> DiskCache::CreateScratch() const {
  std::string path;
  ASSIGN_OR_RETURN(File file, Stage(path));
  unlink(path.c_str());
  return file;
}

std::optional<DiskCache::Copy> DiskCache::Find(const Name& name) const {
  for (const fs::path& path : Children(FolderOf(name))) {
    absl::StatusOr<File> file = File::Open(path);
    if (!file.ok()) continue;
    const std::pair<std::string, std::string> parts = absl::StrSplit(path.filename().string(), '-');
    if (ChecksumOf(*file).value_or("unreadable") == parts.first) {
      MarkUsed(*file);
      return Copy{*std::move(file), absl::HexStringToBytes(parts.second)};
    }
    spdlog::warn("the disk cache's copy of {} is damaged, and is dropped", Printable(name.text));
    RemoveCopy(path);
  }
  return std::nullopt;
}

absl::StatusOr<File> DiskCache::Add(const Name& name, Fill fill) {
  std::string staged;
  ASSIGN_OR_RETURN(const File out, Stage(staged));
  const absl::Cleanup remove_staged = [&] { unlink(staged.c_str()); };
  // Not by its name, which is gone if the folder has just been emptied.
  absl::StatusOr<File> file = File::Open(absl::StrCat("/proc/self/fd/", out.fd()));
  RETURN_IF_ERROR(AsStoreError(file.status()));
  ASSIGN_OR_RETURN(const std::string version, fill(out));

  Remove(name);
  const absl::StatusOr<uint64_t> size = file->Size();
  if (!size.ok() || !Fits(name.rank, *size)) return file;
  const absl::StatusOr<std::string> checksum = ChecksumOf(*file);
  RETURN_IF_ERROR(AsStoreError(checksum.status()));
  const fs::path folder = FolderOf(name);
  const fs::path path = folder / absl::StrCat(*checksum, "-", absl::BytesToHexString(version));
  MarkUsed(*file);
  MakePrivateFolder(folder);
  if (rename(staged.c_str(), path.c_str()) == 0) {
    Charge(name.rank, *size);
  } else {
    rmdir(folder.c_str());
  }
  return file;
}

void DiskCache::Remove(const Name& name) const {
  for (const fs::path& path : Children(FolderOf(name))) RemoveCopy(path);
}

bool DiskCache::Fits(Rank rank, uint64_t size) {
  const std::lock_guard lock(mutex_);
  return ChargeOf(size) + (rank == Rank::kLow ? high_size_ : 0) <= trimmed_size_;
}

void DiskCache::Charge(Rank rank, uint64_t size) {
  {
    const std::lock_guard lock(mutex_);
    added_ += ChargeOf(size);
    if (rank == Rank::kHigh) high_size_ += ChargeOf(size);
    if (size_ + added_ <= capacity_ && added_ <= capacity_ / kRecountShare) return;
  }
  Trim();
}

void DiskCache::Trim() {
  // Others go on meanwhile. What they add stays in `added_`, and the next Charge sees to it.
  const std::unique_lock trimming(trim_mutex_, std::try_to_lock);
  if (!trimming) return;
  {
    const std::lock_guard lock(mutex_);
    size_ += std::exchange(added_, 0);
  }
  RemoveAbandoned(staging_);
  const std::vector<Entry> entries = InOrderOfEviction(copies_);
  uint64_t size = 0;
  uint64_t high_size = 0;
  for (const Entry& entry : entries) {
    size += entry.charge;
    if (entry.high) high_size += entry.charge;
  }
  const bool full = size > capacity_;
  const bool full_of_high = high_size > capacity_;
  for (const Entry& entry : entries) {
    if (size <= trimmed_size_ || !(entry.high ? full_of_high : full)) break;
    RemoveCopy(entry.path);
    size -= entry.charge;
    if (entry.high) high_size -= entry.charge;
  }
  const std::lock_guard lock(mutex_);
  size_ = size;
  high_size_ = high_size;
}

}  // namespace telesym
