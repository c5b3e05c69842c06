#include "core/perf/records.h"

#include <linux/perf_event.h>

#include <bit>
#include <utility>

#include "core/base/byte_reader.h"
#include "core/perf/range_map.h"

namespace telesym::perf {
namespace {

constexpr size_t kMaxBuildIdSize = 20;

// The size of those of some 8-byte `fields` that are `present`.
uint64_t SizeOf(uint64_t present, uint64_t fields) {
  return uint64_t{8} * std::popcount(present & fields);
}

Space SpaceOf(uint16_t flags) {
  const int mode = flags & PERF_RECORD_MISC_CPUMODE_MASK;
  if (mode == PERF_RECORD_MISC_USER) return Space::kUser;
  return mode == PERF_RECORD_MISC_KERNEL ? Space::kKernel : Space::kOther;
}

Bytes TakeArray(ByteReader& reader, uint64_t count, uint64_t item_size) {
  if (count > reader.remaining()) reader.Fail();
  return reader.Take(count * item_size);
}

void SkipCounters(ByteReader& reader, uint64_t format) {
  const uint64_t count = (format & PERF_FORMAT_GROUP) != 0 ? reader.U64() : 1;
  reader.Skip(SizeOf(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
  TakeArray(reader, count, 8 + SizeOf(format, PERF_FORMAT_ID | PERF_FORMAT_LOST));
}

Sample ReadSample(ByteReader& reader, uint16_t flags, const Layout& layout) {
  const uint64_t type = layout.sample_type;
  Sample sample;
  sample.space = SpaceOf(flags);
  reader.Skip(SizeOf(type, PERF_SAMPLE_IDENTIFIER));
  if ((type & PERF_SAMPLE_IP) != 0) sample.address = reader.U64();
  if ((type & PERF_SAMPLE_TID) != 0) {
    sample.pid = reader.U32();
    sample.tid = reader.U32();
  }
  reader.Skip(SizeOf(type, PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                               PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
  if ((type & PERF_SAMPLE_PERIOD) != 0) sample.period = reader.U64();
  if ((type & PERF_SAMPLE_READ) != 0) SkipCounters(reader, layout.read_format);
  if ((type & PERF_SAMPLE_CALLCHAIN) != 0) sample.chain = TakeArray(reader, reader.U64(), 8);
  return sample;
}

Mmap ReadMmap(ByteReader& reader, uint32_t type, uint16_t flags, const Layout& layout) {
  Mmap mmap;
  mmap.space = SpaceOf(flags);
  mmap.executable = (flags & PERF_RECORD_MISC_MMAP_DATA) == 0;
  mmap.pid = reader.U32();
  reader.Skip(4);
  mmap.start = reader.U64();
  mmap.end = EndOf(mmap.start, reader.U64());
  mmap.offset = reader.U64();
  if (type == PERF_RECORD_MMAP2) {
    ByteReader file(reader.Take(24));
    // While another profiler asks for build IDs, some kernels set the flag on everyone's records.
    if ((flags & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0 && layout.build_id) {
      const uint8_t size = file.U8();
      file.Skip(3);
      if (size <= kMaxBuildIdSize) mmap.build_id = file.Take(size);
    } else {
      mmap.device = file.U64();
      mmap.inode = file.U64();
      mmap.generation = file.U64();
    }
    reader.Skip(8);  // The protection and the flags.
  }
  mmap.path = reader.CString();
  return mmap;
}

Fork ReadTask(ByteReader& reader, uint16_t flags) {
  Fork fork;
  fork.pid = reader.U32();
  fork.parent_pid = reader.U32();
  fork.tid = reader.U32();
  fork.parent_tid = reader.U32();
  fork.synthetic = (flags & PERF_RECORD_MISC_FORK_EXEC) != 0;
  return fork;
}

KernelSymbol ReadKernelSymbol(ByteReader& reader) {
  KernelSymbol symbol;
  symbol.start = reader.U64();
  symbol.end = EndOf(symbol.start, reader.U32());
  reader.Skip(2);
  symbol.removed = (reader.U16() & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) != 0;
  symbol.name = reader.CString();
  return symbol;
}

Record ReadRecord(ByteReader& reader, const Layout& layout) {
  const uint32_t type = reader.U32();
  const uint16_t flags = reader.U16();
  reader.Skip(2);
  switch (type) {
    case PERF_RECORD_SAMPLE:
      return ReadSample(reader, flags, layout);
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
      return ReadMmap(reader, type, flags, layout);
    case PERF_RECORD_COMM:
      return Comm{reader.U32(), reader.U32(), reader.CString(),
                  (flags & PERF_RECORD_MISC_COMM_EXEC) != 0};
    case PERF_RECORD_FORK:
      return ReadTask(reader, flags);
    case PERF_RECORD_EXIT: {
      const Fork task = ReadTask(reader, flags);
      return Exit{task.pid, task.tid};
    }
    case PERF_RECORD_LOST:
      reader.Skip(8);
      return Lost{reader.U64()};
    case PERF_RECORD_KSYMBOL:
      return ReadKernelSymbol(reader);
    default:
      return Ignored{};
  }
}

// A sample has `field` after the fields `before`. The kernel's other records have it at their end,
// followed by the fields `after`.
std::optional<uint64_t> Field(Bytes record, const Layout& layout, uint64_t field, uint64_t before,
                              uint64_t after) {
  constexpr uint32_t kFirstTypeOfPerfItself = 64;
  if ((layout.sample_type & field) == 0) return std::nullopt;
  ByteReader reader(record);
  const uint32_t type = reader.U32();
  if (type == PERF_RECORD_SAMPLE) {
    reader.Seek(kRecordHeaderSize + SizeOf(layout.sample_type, before));
  } else if (layout.sample_id_all && type < kFirstTypeOfPerfItself) {
    reader.Seek(record.size() - SizeOf(layout.sample_type, field | after));
  } else {
    return std::nullopt;
  }
  const uint64_t value = reader.U64();
  return reader.ok() ? std::optional(value) : std::nullopt;
}

}  // namespace

std::optional<Record> Decode(Bytes record, const Layout& layout) {
  ByteReader reader(record);
  const Record decoded = ReadRecord(reader, layout);
  return reader.ok() ? std::optional(decoded) : std::nullopt;
}

std::optional<uint64_t> TimeOf(Bytes record, const Layout& layout) {
  return Field(record, layout, PERF_SAMPLE_TIME,
               PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID,
               PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
}

std::optional<uint64_t> EventOf(Bytes record, const Layout& layout) {
  if ((layout.sample_type & PERF_SAMPLE_IDENTIFIER) != 0) {
    return Field(record, layout, PERF_SAMPLE_IDENTIFIER, 0, 0);
  }
  return Field(record, layout, PERF_SAMPLE_ID,
               PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR,
               PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
}

void ForEachFrame(const Sample& sample, bool arm, absl::FunctionRef<bool(const Frame&)> visit) {
  if (!visit({sample.address, sample.space, /*is_caller=*/false})) return;
  // A marker starts each space's part of the chain. The first address after it is where that
  // space was interrupted, and the rest are return addresses.
  Space space = sample.space;
  bool interrupted = true;
  bool innermost = true;
  for (ByteReader chain(sample.chain); !chain.AtEnd();) {
    const uint64_t address = chain.U64();
    if (address >= PERF_CONTEXT_MAX) {
      space = address == PERF_CONTEXT_KERNEL ? Space::kKernel : Space::kOther;
      if (address == PERF_CONTEXT_USER) space = Space::kUser;
      interrupted = true;
      continue;
    }
    const bool is_caller = !std::exchange(interrupted, false);
    // That is the sample's own address again or, for a precise event, a less exact one.
    if (std::exchange(innermost, false) && space == sample.space) continue;
    if (address == 0) continue;
    const uint64_t call = (arm ? address & ~uint64_t{1} : address) - 1;
    if (!visit({is_caller ? call : address, space, is_caller})) return;
  }
}

}  // namespace telesym::perf
