#include "core/perf/perf_data.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "core/base/byte_reader.h"
#include "core/base/status_macros.h"
#include "core/perf/file_header.h"
#include "core/perf/processes.h"
#include "core/perf/profile_builder.h"

namespace telesym {
namespace perf {
namespace {

// Each stack has a value for each event.
constexpr size_t kMaxSampledEvents = 64;
// Beside one for every 8 bytes of the file.
constexpr uint64_t kMaxRegionsCopied = 4'000'000;

// Types of record that perf itself writes.
constexpr uint32_t kHardwareTrace = 71;
constexpr uint32_t kCompressed = 81;
constexpr uint32_t kCompressed2 = 83;

class Reader {
 public:
  explicit Reader(FileHeader header) : header_(std::move(header)), totals_(header_.events.size()) {}

  absl::StatusOr<PerfData> Read() && {
    RETURN_IF_ERROR(ListRecords());
    // perf writes each CPU's buffer in turn.
    std::ranges::stable_sort(entries_, {}, &Entry::time);
    ASSIGN_OR_RETURN(const std::vector<Quantity> quantities, AssignQuantities());
    ProfileBuilder builder(quantities, header_.arm);
    for (const Entry& entry : entries_) {
      Replay(entry, builder);
      if (processes_.regions_copied() > kMaxRegionsCopied + header_.data.size() / 8) {
        return absl::InvalidArgumentError(
            absl::StrCat("the perf.data file's forks copy more mappings than the limit of ",
                         kMaxRegionsCopied, "; record fewer processes or for less time"));
      }
    }
    return Finish(std::move(builder));
  }

 private:
  struct Entry {
    uint64_t time;
    Bytes record;
  };
  struct Total {
    uint64_t samples = 0;
    uint64_t amount = 0;
    size_t quantity = 0;
  };
  struct Inode {
    uint64_t number = 0;
    uint64_t generation = 0;
    bool varies = false;
  };

  // All events of a file keep their ID in the same place. Records that perf makes up have ID 0.
  std::optional<size_t> EventIndex(Bytes record) const {
    if (header_.events.size() == 1) return 0;
    const uint64_t id = EventOf(record, header_.events[0].layout).value_or(0);
    const auto found = header_.event_by_id.find(id);
    if (found != header_.event_by_id.end()) return found->second;
    const bool is_sample = ByteReader(record).U32() == PERF_RECORD_SAMPLE;
    return id == 0 || !is_sample ? std::optional<size_t>(0) : std::nullopt;
  }

  absl::Status ListRecords() {
    uint64_t time = 0;
    uint64_t unreadable = 0;
    for (ByteReader reader(header_.data); !reader.AtEnd();) {
      const uint64_t offset = reader.offset();
      const uint32_t type = reader.U32();
      reader.Skip(2);
      const uint16_t size = reader.U16();
      reader.Skip(size - kRecordHeaderSize);
      if (!reader.ok()) {
        if (header_.truncated) break;
        warnings_.push_back(absl::StrCat("the record at byte ", header_.data_offset + offset,
                                         " is damaged; only the samples before it were read"));
        break;
      }
      if (type == kCompressed || type == kCompressed2) return Unsupported("is compressed", "-z");
      if (type == kHardwareTrace) return Unsupported("holds a hardware trace", "that -e event");
      if (!List(header_.data.subspan(offset, size), time)) ++unreadable;
    }
    if (unreadable > 0) {
      warnings_.push_back(absl::StrCat("damaged records were left out: ", unreadable));
    }
    return absl::OkStatus();
  }

  // A record with no time of its own keeps its place after the one before.
  bool List(Bytes bytes, uint64_t& time) {
    const std::optional<size_t> index = EventIndex(bytes);
    if (!index) return false;
    const Event& event = header_.events[*index];
    const std::optional<Record> record = Decode(bytes, event.layout);
    if (!record) return false;
    if (std::holds_alternative<Ignored>(*record)) return true;
    time = TimeOf(bytes, event.layout).value_or(time);
    entries_.push_back({time, bytes});
    if (const auto* mmap = std::get_if<Mmap>(&*record)) NoteInode(*mmap);
    if (const auto* lost = std::get_if<Lost>(&*record)) lost_ += lost->count;
    if (const auto* sample = std::get_if<Sample>(&*record)) {
      ++totals_[*index].samples;
      totals_[*index].amount += sample->period.value_or(event.fixed_period);
      first_time_ = std::min(first_time_, time);
      last_time_ = std::max(last_time_, time);
    }
    return true;
  }

  // perf reads a path's build ID when it ends, so the ID is sound only if one file had that path.
  void NoteInode(const Mmap& mmap) {
    if (mmap.inode == 0 || !mmap.executable) return;
    Inode& known = inodes_.try_emplace(mmap.path, Inode{mmap.inode}).first->second;
    if (known.generation == 0) known.generation = mmap.generation;
    known.varies |=
        known.number != mmap.inode || (mmap.generation != 0 && mmap.generation != known.generation);
  }

  absl::StatusOr<std::vector<Quantity>> AssignQuantities() {
    const bool empty = first_time_ > last_time_;
    std::vector<Quantity> quantities;
    for (size_t i = 0; i < totals_.size(); ++i) {
      if (totals_[i].samples == 0 && !(empty && i == 0)) continue;
      if (quantities.size() == kMaxSampledEvents) {
        return absl::InvalidArgumentError(
            absl::StrCat("the perf.data file has samples of more events than the limit of ",
                         kMaxSampledEvents, "; record fewer with -e"));
      }
      const Event& event = header_.events[i];
      const auto taken = [&](const std::string& type) {
        return type == "samples" || std::ranges::count(quantities, type, &Quantity::type) > 0;
      };
      std::string type = event.is_clock && !taken("cpu") ? "cpu" : event.name;
      if (taken(type)) absl::StrAppend(&type, "#", i + 1);
      if (quantities.empty() && !empty) period_ = totals_[i].amount / totals_[i].samples;
      totals_[i].quantity = quantities.size();
      quantities.push_back({type, event.is_clock ? "nanoseconds" : "count"});
    }
    return quantities;
  }

  void Replay(const Entry& entry, ProfileBuilder& builder) {
    // Listing has shown that both succeed.
    const size_t index = EventIndex(entry.record).value_or(0);
    const Event& event = header_.events[index];
    const Record record = Decode(entry.record, event.layout).value_or(Ignored{});
    processes_.Apply(record, entry.time);
    if (const auto* mmap = std::get_if<Mmap>(&record)) Map(*mmap, entry.time);
    if (const auto* symbol = std::get_if<KernelSymbol>(&record)) {
      generated_.Erase(symbol->start, symbol->end);
      if (!symbol->removed) generated_.Assign(symbol->start, symbol->end, symbol->name);
    }
    if (const auto* sample = std::get_if<Sample>(&record)) {
      builder.Add(
          *sample, processes_.Find(sample->pid), totals_[index].quantity,
          sample->period.value_or(event.fixed_period),
          [&](const Frame& frame, const Region* region) { return Locate(frame, region, builder); });
    }
  }

  void Map(const Mmap& mmap, uint64_t time) {
    View view = {mmap.executable ? ImageOf(mmap, time) : nullptr, mmap.offset - mmap.start};
    if (mmap.space == Space::kUser) {
      // The table's [vdso] is that of perf itself, which a 32-bit process does not share.
      if (view.image && mmap.path == "[vdso]") view.image->examined = mmap.end <= UINT32_MAX;
      // The ID that perf found at the path is that of the file's successor.
      if (view.image && view.image->id.empty() && view.image->path + " (deleted)" == mmap.path) {
        view.image->path = std::string(mmap.path);
      }
      processes_.Map(mmap.pid, mmap.start, mmap.end, std::move(view));
    } else if (mmap.space == Space::kKernel && view.image) {
      // A module's addresses are not offsets in its file. Hidden addresses are recorded as 0.
      Image& image = *view.image;
      const bool usable = absl::StartsWith(image.path, kKernelPath) && mmap.offset != 0;
      if (!usable) image.id.clear();
      if (usable && image.id.empty()) image.id = header_.build_ids[kKernelPath];
      image.examined = true;
      kernel_.Assign(mmap.start, mmap.end, std::move(view));
    }
  }

  uint64_t Locate(const Frame& frame, const Region* region, ProfileBuilder& builder) {
    if (frame.space == Space::kKernel) {
      if (const auto* symbol = generated_.Find(frame.address)) {
        const bool bpf = absl::StartsWith(symbol->value, "bpf_");
        return builder.LocateNamed(bpf ? "[bpf]" : "[kernel]", symbol->value, frame.address);
      }
      region = kernel_.Find(frame.address);
    }
    if (region != nullptr) Identify(*region->value.image);
    return builder.Locate(region, frame.address);
  }

  void Identify(Image& image) {
    if (std::exchange(image.examined, true) || !image.id.empty()) return;
    const auto listed = header_.build_ids.find(image.path);
    if (listed == header_.build_ids.end()) return;
    const auto inode = inodes_.find(image.path);
    if (listed->second.empty() || (inode != inodes_.end() && inode->second.varies)) {
      ambiguous_.insert(image.path);
      // Under its own name, the samples of all those files would vote as one.
      image.path += " (several files)";
    } else {
      image.id = listed->second;
    }
  }

  PerfData Finish(ProfileBuilder builder) {
    if (header_.truncated) {
      const bool lacks_ids = header_.build_ids.size() <= 1 && !header_.events[0].layout.build_id;
      warnings_.push_back(absl::StrCat(
          "the file is truncated; it holds ", builder.sample_count(), " samples",
          lacks_ids ? ", but not their build IDs, which perf writes last unless it is given "
                      "--buildid-mmap"
                    : ""));
    } else if (builder.sample_count() == 0) {
      warnings_.emplace_back("the file holds no samples");
    }
    for (const std::string& path : ambiguous_) {
      warnings_.push_back(absl::StrCat(path, " named several files during the recording, so its ",
                                       "build ID is unknown; record with --buildid-mmap"));
    }
    if (lost_ > 0) {
      const std::string note = absl::StrCat("lost ", lost_, " samples");
      builder.Comment(note);
      warnings_.push_back(note + " while recording; give `perf record` a larger -m or a lower -F");
    }
    const bool empty = builder.sample_count() == 0;
    PerfData data = {std::move(builder).Finish(), std::move(warnings_)};
    data.profile.set_period(period_);
    if (!empty) data.profile.set_duration_nanos(last_time_ - first_time_);
    return data;
  }

  FileHeader header_;
  std::vector<Total> totals_;
  std::vector<Entry> entries_;
  absl::flat_hash_map<absl::string_view, Inode> inodes_;
  uint64_t first_time_ = UINT64_MAX;
  uint64_t last_time_ = 0;
  uint64_t period_ = 0;
  uint64_t lost_ = 0;

  Processes processes_;
  AddressSpace kernel_;
  RangeMap<absl::string_view> generated_;
  std::set<std::string> ambiguous_;
  std::vector<std::string> warnings_;
};

}  // namespace
}  // namespace perf

bool IsPerfData(Bytes file) {
  const absl::string_view magic = AsText(file).substr(0, 8);
  return magic == "PERFILE2" || magic == "2ELIFREP" || magic == "PERFFILE";
}

absl::StatusOr<PerfData> ReadPerfData(Bytes file) {
  ASSIGN_OR_RETURN(perf::FileHeader header, perf::ReadFileHeader(file));
  return perf::Reader(std::move(header)).Read();
}

}  // namespace telesym
