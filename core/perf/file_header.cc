#include "core/perf/file_header.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <cstring>
#include <iterator>

#include "absl/strings/match.h"
#include "core/base/byte_reader.h"
#include "core/base/module_id.h"
#include "core/base/status_macros.h"
#include "core/perf/profile_builder.h"

namespace telesym::perf {
namespace {

constexpr uint64_t kPipeHeaderSize = 16;
// An offset and a size.
constexpr uint64_t kSectionSize = 16;

// Bits of the header's feature set. Each that is set has a section, in this order.
enum Feature : uint8_t {
  kBuildIds = 2,
  kArchitecture = 6,
  kEventNames = 12,
  kHardwareTrace = 18,
  kCounts = 19,
  kDirectory = 24,
  kCompressed = 27,
};

absl::Status Damaged(absl::string_view what) {
  return absl::InvalidArgumentError(absl::StrCat("the perf.data file is cut short or damaged in ",
                                                 what, ", before its first sample"));
}

std::optional<Bytes> ReadSection(ByteReader& reader, Bytes file) {
  const uint64_t offset = reader.U64();
  const uint64_t size = reader.U64();
  return reader.ok() ? Slice(file, offset, size) : std::nullopt;
}

// A length, then that many bytes, padded with NULs.
absl::string_view ReadString(ByteReader& reader) {
  return ByteReader(reader.Take(reader.U32())).CString();
}

absl::Status CheckFeatures(uint64_t features) {
  const auto has = [features](Feature feature) { return (features >> feature & 1) != 0; };
  if (has(kDirectory)) return Unsupported("is part of a directory", "--threads or --kcore");
  if (has(kCompressed)) return Unsupported("is compressed", "-z");
  if (has(kHardwareTrace)) return Unsupported("holds a hardware trace", "that -e event");
  if (has(kCounts)) {
    return absl::InvalidArgumentError(
        "the perf.data file is from `perf stat record` and holds no samples; use `perf record -g`");
  }
  return absl::OkStatus();
}

absl::Status CheckCallChains(const perf_event_attr& attr) {
  // defer_callchain, which is the first flag after those that Debian 12's header names.
  const bool deferred = (attr.__reserved_1 & 1) != 0;
  const auto instead = [](absl::string_view what, absl::string_view mode) {
    return Unsupported(what, absl::StrCat("--call-graph ", mode, ", and with -g"));
  };
  if ((attr.sample_type & PERF_SAMPLE_STACK_USER) != 0) {
    return instead("holds copies of stacks, not call chains", "dwarf");
  }
  if ((attr.sample_type & PERF_SAMPLE_BRANCH_STACK) != 0 &&
      (attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) != 0) {
    return instead("holds branch records, not call chains", "lbr");
  }
  return deferred ? instead("holds deferred call chains", "fp,defer") : absl::OkStatus();
}

// For a file that has lost its own names.
std::string DefaultName(const perf_event_attr& attr) {
  constexpr const char* kHardware[] = {"cycles",       "instructions", "cache-references",
                                       "cache-misses", "branches",     "branch-misses"};
  constexpr const char* kSoftware[] = {"cpu-clock", "task-clock", "page-faults",
                                       "context-switches"};
  if (attr.type == PERF_TYPE_HARDWARE && attr.config < std::size(kHardware)) {
    return kHardware[attr.config];
  }
  if (attr.type == PERF_TYPE_SOFTWARE && attr.config < std::size(kSoftware)) {
    return kSoftware[attr.config];
  }
  return absl::StrCat("event-", attr.type, "-", attr.config);
}

absl::Status ReadEvents(Bytes file, Bytes table, uint64_t entry_size, FileHeader& header) {
  if (entry_size < PERF_ATTR_SIZE_VER0 + kSectionSize || table.size() < entry_size) {
    return Damaged("its list of events");
  }
  uint64_t id_bytes = 0;
  bool build_ids = false;
  for (ByteReader reader(table); reader.remaining() >= entry_size;) {
    const Bytes stored = reader.Take(entry_size - kSectionSize);
    perf_event_attr attr = {};
    std::memcpy(&attr, stored.data(), std::min(stored.size(), sizeof attr));
    RETURN_IF_ERROR(CheckCallChains(attr));
    const std::optional<Bytes> ids = ReadSection(reader, file);
    if (ids) id_bytes += ids->size();
    if (!ids || id_bytes > file.size()) return Damaged("its events' IDs");
    for (ByteReader id(*ids); id.remaining() >= 8;) {
      header.event_by_id[id.U64()] = header.events.size();
    }
    build_ids |= attr.build_id != 0;
    header.events.push_back({
        .layout = {attr.sample_type, attr.read_format, attr.sample_id_all != 0},
        .name = DefaultName(attr),
        .is_clock = attr.type == PERF_TYPE_SOFTWARE && attr.config <= PERF_COUNT_SW_TASK_CLOCK,
        .fixed_period = attr.freq != 0 ? 0 : attr.sample_period,
    });
  }
  // The records that perf makes up name no event.
  for (Event& event : header.events) event.layout.build_id = build_ids;
  return absl::OkStatus();
}

void ReadEventNames(Bytes section, std::vector<Event>& events) {
  constexpr size_t kMaxNameSize = 1024;
  ByteReader reader(section);
  if (reader.U32() != events.size()) return;
  const uint32_t attr_size = reader.U32();
  for (Event& event : events) {
    reader.Skip(attr_size);
    const uint64_t id_count = reader.U32();
    const absl::string_view name = ReadString(reader);
    reader.Skip(8 * id_count);
    if (reader.ok() && !name.empty()) event.name = std::string(name.substr(0, kMaxNameSize));
  }
}

void ReadBuildIds(Bytes section, FileHeader& header) {
  constexpr uint16_t kHasSize = 1 << 15;
  for (ByteReader list(section); !list.AtEnd();) {
    list.Skip(4);
    const uint16_t flags = list.U16();
    ByteReader entry(list.Take(list.U16() - kRecordHeaderSize));
    entry.Skip(4);  // The machine.
    Bytes bytes = entry.Take(20);
    const size_t size = entry.U8();
    entry.Skip(3);
    absl::string_view path = entry.CString();
    if (!entry.ok()) return;
    if ((flags & kHasSize) != 0) bytes = bytes.first(std::min(size, bytes.size()));
    const int mode = flags & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_KERNEL) {
      // If perf found the kernel's file, it lists that.
      if (path != kKernelPath && !absl::StrContains(path, "vmlinux")) continue;
      path = kKernelPath;
    } else if (mode != PERF_RECORD_MISC_USER) {
      continue;
    }
    const std::optional<ModuleId> id = ModuleId::FromValue(ModuleId::Kind::kGnu, AsText(bytes));
    if (!id) continue;
    std::string& known = header.build_ids.try_emplace(path, id->ToString()).first->second;
    if (known != id->ToString()) known.clear();
  }
}

void ReadFeatures(Bytes file, uint64_t features, FileHeader& header) {
  ByteReader table(file);
  table.Seek(header.data_offset + header.data.size());
  for (int feature = 0; feature < 64; ++feature) {
    if ((features >> feature & 1) == 0) continue;
    const std::optional<Bytes> section = ReadSection(table, file);
    if (!section) {
      header.truncated = true;
    } else if (feature == kBuildIds) {
      ReadBuildIds(*section, header);
    } else if (feature == kEventNames) {
      ReadEventNames(*section, header.events);
    } else if (feature == kArchitecture) {
      ByteReader reader(*section);
      const absl::string_view name = ReadString(reader);
      header.arm = absl::StartsWith(name, "arm") || name == "aarch64";
    }
  }
}

}  // namespace

absl::Status Unsupported(absl::string_view what, absl::string_view flag) {
  return absl::InvalidArgumentError(
      absl::StrCat("the perf.data file ", what, "; run `perf record` again without ", flag));
}

absl::StatusOr<FileHeader> ReadFileHeader(Bytes file) {
  ByteReader reader(file);
  if (AsText(reader.Take(8)) != "PERFILE2") {
    return absl::InvalidArgumentError(
        "the file is not perf.data from a little-endian machine, which starts with PERFILE2");
  }
  if (reader.U64() == kPipeHeaderSize) {
    return Unsupported("was written to a pipe", "`-o -`, and with -o FILE");
  }
  FileHeader header;
  const uint64_t entry_size = reader.U64();
  const std::optional<Bytes> events = ReadSection(reader, file);
  header.data_offset = reader.U64();
  const uint64_t data_size = reader.U64();
  reader.Skip(kSectionSize);
  const uint64_t features = reader.U64();
  if (!reader.ok() || !events || header.data_offset > file.size()) return Damaged("its header");
  RETURN_IF_ERROR(CheckFeatures(features));
  RETURN_IF_ERROR(ReadEvents(file, *events, entry_size, header));

  header.data = file.subspan(header.data_offset);
  // perf writes the size last.
  header.truncated = data_size == 0 || data_size > header.data.size();
  if (!header.truncated) {
    header.data = header.data.first(data_size);
    ReadFeatures(file, features, header);
  }
  return header;
}

}  // namespace telesym::perf
