// The records of perf_event_open(2), which are the same in a ring buffer and in perf.data.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "absl/functional/function_ref.h"
#include "core/base/bytes.h"

namespace telesym::perf {

// A record starts with its type (4 bytes), flags (2) and whole size (2).
inline constexpr size_t kRecordHeaderSize = 8;

// The parts of an event's perf_event_attr that shape its records.
struct Layout {
  uint64_t sample_type = 0;
  uint64_t read_format = 0;
  bool sample_id_all = false;
  bool build_id = false;
};

// Whose address it is. kOther is a hypervisor's or a guest's.
enum class Space { kUser, kKernel, kOther };

struct Sample {
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint64_t address = 0;
  Space space = Space::kOther;
  // Absent if the event's period is fixed.
  std::optional<uint64_t> period;
  Bytes chain;
};

struct Mmap {
  uint32_t pid = 0;
  Space space = Space::kOther;
  bool executable = false;
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  // A record has either a build ID or these three, which are 0 if unknown. The device's major
  // number is its low half.
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t generation = 0;
  Bytes build_id;
  absl::string_view path;
};

struct Comm {
  uint32_t pid = 0;
  uint32_t tid = 0;
  absl::string_view name;
  bool exec = false;
};

struct Fork {
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint32_t parent_pid = 0;
  uint32_t parent_tid = 0;
  // perf writes a fork for each task that already runs, whose mappings are not its parent's.
  bool synthetic = false;
};

struct Exit {
  uint32_t pid = 0;
  uint32_t tid = 0;
};

// What the kernel dropped from a full ring buffer.
struct Lost {
  uint64_t count = 0;
};

// Code that the kernel generated or freed, such as a BPF program.
struct KernelSymbol {
  uint64_t start = 0;
  uint64_t end = 0;
  bool removed = false;
  absl::string_view name;
};

// A record of a type that says nothing about profiles.
struct Ignored {};

// Its views are of the record's bytes.
using Record = std::variant<Ignored, Sample, Mmap, Comm, Fork, Exit, Lost, KernelSymbol>;

// `record` includes its header. Nothing if it is too short for its type.
std::optional<Record> Decode(Bytes record, const Layout& layout);

// When a record was made, and the ID of its event. Nothing if the layout leaves that out.
std::optional<uint64_t> TimeOf(Bytes record, const Layout& layout);
std::optional<uint64_t> EventOf(Bytes record, const Layout& layout);

struct Frame {
  // For a caller, this is inside the call.
  uint64_t address;
  Space space;
  bool is_caller;
};

// Visits a sample's frames, innermost first, until `visit` returns false. On `arm`, the lowest bit
// of a return address says whether the caller is Thumb code.
void ForEachFrame(const Sample& sample, bool arm, absl::FunctionRef<bool(const Frame&)> visit);

}  // namespace telesym::perf
