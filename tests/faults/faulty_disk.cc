#include "tests/faults/faulty_disk.h"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <fstream>

namespace telesym {
namespace {

namespace fs = std::filesystem;

std::string PathOf(const File& file) { return "/proc/self/fd/" + std::to_string(file.fd()); }

std::string BytesOf(const File& file) { return file.Read(0, ~uint64_t{0}).value(); }

}  // namespace

FaultyDisk::FaultyDisk(const Image& image) {
  // Making and removing thousands of stores takes twice as long on a disk.
  const fs::path parent = access("/dev/shm", W_OK) == 0 ? "/dev/shm" : fs::temp_directory_path();
  std::string pattern = parent / "telesym-XXXXXX";
  root_ = fs::canonical(mkdtemp(pattern.data()));
  for (const auto& [key, bytes] : image) {
    const fs::path path = root_ / key;
    fs::create_directories(path.parent_path());
    std::ofstream(path, std::ios::binary) << bytes;
    if (key.find("/used/") != std::string::npos && !key.ends_with("/since")) continue;
    fs::last_write_time(path, fs::last_write_time(path) - std::chrono::days(100));
  }
  MakeDurable(Pin(root_));
  for (const fs::path& path : fs::recursive_directory_iterator(root_)) MakeDurable(Pin(path));
}

int FaultyDisk::Fault() {
  if (!hook_) return 0;
  std::function<int()> hook = std::exchange(hook_, nullptr);
  const int error = hook();
  hook_ = std::move(hook);
  return error;
}

ino_t FaultyDisk::Pin(const std::string& path) {
  struct stat info = {};
  if (stat(path.c_str(), &info) != 0) std::abort();
  if (!nodes_.contains(info.st_ino)) {
    File file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (file.fd() < 0) std::abort();
    nodes_.emplace(info.st_ino, Node{std::move(file), S_ISDIR(info.st_mode)});
  }
  return info.st_ino;
}

FaultyDisk::Entries FaultyDisk::EntriesOf(ino_t folder) {
  Entries entries;
  std::error_code removed;
  for (const fs::path& path : fs::directory_iterator(PathOf(nodes_.at(folder).file), removed)) {
    if (path.filename() != ".staging") entries[path.filename()] = Pin(path);
  }
  return entries;
}

void FaultyDisk::MakeDurable(ino_t number) {
  Node& node = nodes_.at(number);
  if (node.is_folder) {
    node.synced_entries = EntriesOf(number);
  } else {
    node.synced_bytes = BytesOf(node.file);
  }
}

Image FaultyDisk::Now() const {
  Image image;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root_)) {
    const std::string key = entry.path().lexically_relative(root_);
    if (entry.is_directory() || key.starts_with(".staging")) continue;
    image[key] = BytesOf(File::Open(entry.path()).value());
  }
  return image;
}

void FaultyDisk::Walk(ino_t number, const std::string& path, std::map<ino_t, Entries>& listings,
                      const std::function<bool(const Change&)>& survives, Image& image) {
  const Node& node = nodes_.at(number);
  if (!node.is_folder) {
    image[path.substr(1)] = node.synced_bytes;
    return;
  }
  if (!listings.contains(number)) listings[number] = EntriesOf(number);
  std::map<std::string, std::pair<ino_t, ino_t>> versions;
  for (const auto& [name, child] : node.synced_entries) versions[name].first = child;
  for (const auto& [name, child] : listings[number]) versions[name].second = child;
  for (const auto& [name, both] : versions) {
    const auto [synced, latest] = both;
    const ino_t child = synced != latest && survives({number, name}) ? latest : synced;
    if (child != 0) Walk(child, fs::path(path + "/") += name, listings, survives, image);
  }
}

std::set<Image> FaultyDisk::AfterPowerCut() {
  std::set<Image> images;
  std::map<ino_t, Entries> listings;
  const auto cut = [&](const std::function<bool(const Change&)>& survives) {
    Image image;
    Walk(Pin(root_), "", listings, survives, image);
    images.insert(std::move(image));
  };
  std::set<Change> changes;
  for (const bool all : {false, true}) {
    cut([&](const Change& change) {
      changes.insert(change);
      return all;
    });
  }
  for (const Change& one : changes) {
    cut([&](const Change& change) { return change == one; });
    cut([&](const Change& change) { return change != one; });
  }
  return images;
}

int FaultyDisk::Open(const std::string& path, File& file) {
  if (const int error = Fault()) return error;
  return FileSystem::Open(path, file);
}

int FaultyDisk::Create(std::string& path, File& file) {
  if (const int error = Fault()) return error;
  return FileSystem::Create(path, file);
}

// One that fails leaves half of the bytes.
int FaultyDisk::Copy(const File& from, const File& to) {
  const int error = Fault();
  if (const int real = FileSystem::Copy(from, to); real != 0 || error == 0) return real;
  return ftruncate(to.fd(), to.Size().value() / 2) == 0 ? error : errno;
}

int FaultyDisk::Sync(const File& file) {
  if (const int error = Fault()) return error;
  std::error_code error;
  if (fs::read_symlink(PathOf(file), error).string().starts_with(root_.string())) {
    MakeDurable(Pin(PathOf(file)));
  }
  return error.value();
}

int FaultyDisk::Link(const std::string& from, const std::string& to) {
  if (const int error = Fault()) return error;
  return FileSystem::Link(from, to);
}

int FaultyDisk::Rename(const std::string& from, const std::string& to) {
  if (const int error = Fault()) return error;
  return FileSystem::Rename(from, to);
}

int FaultyDisk::Unlink(const std::string& path) {
  if (const int error = Fault()) return error;
  return FileSystem::Unlink(path);
}

int FaultyDisk::MakeFolder(const std::string& path) {
  if (const int error = Fault()) return error;
  return FileSystem::MakeFolder(path);
}

int FaultyDisk::RemoveFolder(const std::string& path) {
  if (const int error = Fault()) return error;
  return FileSystem::RemoveFolder(path);
}

int FaultyDisk::Stat(const std::string& path, struct stat& info) {
  if (const int error = Fault()) return error;
  return FileSystem::Stat(path, info);
}

int FaultyDisk::List(const std::string& path, std::vector<std::string>& names) {
  if (const int error = Fault()) return error;
  return FileSystem::List(path, names);
}

}  // namespace telesym
