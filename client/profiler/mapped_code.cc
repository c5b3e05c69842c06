#include "client/profiler/mapped_code.h"

#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <set>
#include <span>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "client/agent/telesym_agent.h"
#include "client/profiler/clock.h"
#include "client/profiler/proc.h"

// The public interface knows only of what is mapped now, and opens no file for its caller.
extern "C" {
#include "client/agent/mapped_file.h"
#include "client/agent/mapped_memory.h"
#include "client/agent/module.h"
}

namespace telesym::profiler {
namespace {

using Module = std::unique_ptr<telesym_module, decltype(&telesym_module_free)>;

// A process's mappings as they are now.
class LiveMaps {
 public:
  explicit LiveMaps(pid_t task)
      : ok_(telesym_process_open(task, &process_) == TELESYM_OK &&
            telesym_maps_open(&process_, /*force_text=*/false, &maps_) == TELESYM_OK) {}
  LiveMaps(const LiveMaps&) = delete;
  LiveMaps& operator=(const LiveMaps&) = delete;
  ~LiveMaps() {
    if (ok_) telesym_maps_close(&maps_);
    telesym_process_close(&process_);
  }

  // The mapping of a file or the vDSO that holds `address`. Its name lasts until the next call.
  std::optional<telesym_mapping> At(uint64_t address) {
    telesym_mapping mapping;
    if (!ok_ || telesym_maps_next(&maps_, address, &mapping) != TELESYM_OK ||
        mapping.start > address || !telesym_is_module_mapping(&mapping)) {
      return std::nullopt;
    }
    name_ = mapping.name;
    mapping.name = name_.c_str();
    return mapping;
  }

  // Null unless it has an ID.
  Module Identify(const telesym_mapping& mapping) {
    telesym_module* found = nullptr;
    if (ok_) telesym_module_identify(&maps_, &mapping, &found);
    Module module(found, telesym_module_free);
    if (module && module->reason != TELESYM_REASON_OK) module.reset();
    return module;
  }

  std::optional<File> Open(const telesym_mapping& mapping) {
    if (!ok_) return std::nullopt;
    if (telesym_is_vdso(&mapping)) return Copy(mapping);
    telesym_mapped_file file;
    telesym_mapped_file_open(&maps_, &mapping, &file);
    return file.fd >= 0 ? std::optional(File(file.fd)) : std::nullopt;
  }

 private:
  std::optional<File> Copy(const telesym_mapping& mapping) {
    telesym_mapped_memory memory;
    telesym_mapped_memory_open(&maps_, &mapping, &memory);
    const telesym_reader reader = telesym_mapped_memory_reader(&memory);
    std::string bytes(mapping.end - mapping.start, '\0');
    const bool read = reader.read(reader.context, 0, bytes.data(), bytes.size());
    bool sound = false;
    telesym_mapped_memory_close(&memory, &sound);
    absl::StatusOr<File> file = File::InMemory(bytes);
    return read && sound && file.ok() ? std::optional(*std::move(file)) : std::nullopt;
  }

  telesym_process process_ = {.folder = -1, .is_self = false};
  telesym_maps maps_ = {};
  bool ok_;
  std::string name_;
};

// A file that may be the one that a region showed.
struct Candidate {
  LiveMaps& maps;
  const telesym_mapping& mapping;
  bool still_mapped;
};

// Offers each candidate, the surest first, until `accept` takes one.
void Search(pid_t task, const perf::Region& region,
            absl::FunctionRef<bool(const Candidate&)> accept) {
  const std::string& path = region.value.image->path;
  // All 64-bit processes have the same vDSO, and reading our own takes no privilege.
  const bool own_vdso = path == "[vdso]" && region.start > UINT32_MAX;
  LiveMaps live(own_vdso ? TELESYM_SELF : task);
  const auto mapping = live.At(own_vdso ? getauxval(AT_SYSINFO_EHDR) : region.start);
  if (mapping && absl::StartsWith(mapping->name, path) && accept({live, *mapping, true})) return;
  if (!absl::StartsWith(path, "/")) return;
  for (const std::string& place : {ProcPath(task, "root" + path), path}) {
    struct stat info = {};
    if (stat(place.c_str(), &info) != 0) continue;
    // The library opens the name, and takes the file if it still has this device and inode.
    const telesym_mapping by_name = {
        0, 0, 0, info.st_ino, major(info.st_dev), minor(info.st_dev), place.c_str()};
    LiveMaps own(TELESYM_SELF);
    if (accept({own, by_name, false})) return;
  }
}

// An inode that is no longer mapped may have been written over, or freed and used again.
bool ChangedSince(uint64_t time, const Candidate& candidate) {
  if (telesym_is_vdso(&candidate.mapping)) return false;
  const std::optional<File> file = candidate.maps.Open(candidate.mapping);
  struct stat info = {};
  if (!file || fstat(file->fd(), &info) != 0) return !candidate.still_mapped;
  const absl::Time changed =
      absl::TimeFromTimespec(candidate.still_mapped ? info.st_mtim : info.st_ctim);
  return WallTime(time) < changed && changed <= WallTime(Now());
}

// One mapping of a file.
struct Piece {
  uint64_t start;
  uint64_t end;
  uint64_t offset;
  uint64_t device;
  uint64_t inode;
};

// What the loader added to the module's addresses, if just one value puts every piece on a segment.
std::optional<uint64_t> LoadBias(std::span<const telesym_segment> segments,
                                 std::span<const Piece> pieces) {
  std::set<uint64_t> possible;
  for (const Piece& piece : pieces) {
    std::set<uint64_t> fitting;
    for (const telesym_segment& segment : segments) {
      const uint64_t bias =
          piece.start - piece.offset + segment.file_offset - segment.virtual_address;
      if (piece.offset < segment.file_offset + segment.file_size &&
          segment.file_offset < piece.offset + (piece.end - piece.start) &&
          (&piece == pieces.data() || possible.contains(bias))) {
        fitting.insert(bias);
      }
    }
    possible = std::move(fitting);
  }
  return possible.size() == 1 ? std::optional(*possible.begin()) : std::nullopt;
}

// `beside` is one of `all`. The module is that and the run of its file's pieces around it.
std::vector<perf::Region> SegmentsOver(const perf::Region& region, LiveMaps& live,
                                       std::span<const Piece> all, size_t beside) {
  const auto same_file = [&](size_t i) {
    return all[i].inode == all[beside].inode && all[i].device == all[beside].device;
  };
  size_t first = beside;
  size_t last = beside;
  while (first > 0 && same_file(first - 1)) --first;
  while (last + 1 < all.size() && same_file(last + 1)) ++last;
  const std::optional<telesym_mapping> mapping = live.At(all[beside].start);
  if (!mapping || mapping->inode != all[beside].inode) return {};
  const Module module = live.Identify(*mapping);
  // A file of the region's own path is the one that Identify has just refused.
  if (!module || module->path == region.value.image->path) return {};
  const std::span segments(module->segments, module->segment_count);
  const std::optional<uint64_t> bias = LoadBias(segments, all.subspan(first, last - first + 1));
  if (!bias) return {};
  const auto image = std::make_shared<perf::Image>(module->path, module->id);
  std::vector<perf::Region> parts;
  for (const telesym_segment& segment : segments) {
    const uint64_t loaded = *bias + segment.virtual_address;
    const uint64_t start = std::max(region.start, loaded);
    const uint64_t end = std::min(region.end, perf::EndOf(loaded, segment.file_size));
    if (start < end) parts.push_back({start, end, {image, segment.file_offset - loaded}});
  }
  return parts;
}

}  // namespace

std::string Identify(pid_t task, const perf::Region& region) {
  const perf::Image& image = *region.value.image;
  std::string id;
  Search(task, region, [&](const Candidate& candidate) {
    if (candidate.mapping.inode != image.inode) return false;
    const Module module = candidate.maps.Identify(candidate.mapping);
    if (module && !ChangedSince(image.mapped_at, candidate)) id = module->id;
    return !id.empty();
  });
  return id;
}

std::optional<File> OpenBinary(pid_t task, const perf::Region& region) {
  std::optional<File> file;
  Search(task, region, [&](const Candidate& candidate) {
    // Opening comes first, so that the inode cannot become another file's in between.
    std::optional<File> opened = candidate.maps.Open(candidate.mapping);
    if (!opened) return false;
    const Module module = candidate.maps.Identify(candidate.mapping);
    if (module && module->id == region.value.image->id) file = std::move(opened);
    return file.has_value();
  });
  return file;
}

std::vector<perf::Region> FindRemappedCode(pid_t task, const perf::Region& region) {
  std::vector<Piece> pieces;
  size_t below = 0;
  bool replaced = false;
  ForEachMapping(task, [&](const perf::Mmap& mmap) {
    // Huge pages may belong to a file of hugetlbfs, named or not.
    if (mmap.start < region.end && region.start < mmap.end) {
      replaced |= perf::ImageOf(mmap, 0)->path != region.value.image->path;
    } else if (mmap.inode != 0) {
      pieces.push_back({mmap.start, mmap.end, mmap.offset, mmap.device, mmap.inode});
      if (mmap.end <= region.start) below = pieces.size();
    }
  });
  if (replaced) return {};
  LiveMaps live(task);
  std::vector<perf::Region> parts;
  if (below > 0) parts = SegmentsOver(region, live, pieces, below - 1);
  if (parts.empty() && below < pieces.size()) parts = SegmentsOver(region, live, pieces, below);
  return parts;
}

}  // namespace telesym::profiler
