#include "core/crash/proto_tombstone.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/byte_reader.h"
#include "core/crash/code_dump.h"
#include "core/crash/fields.h"
#include "core/crash/tombstone.pb.h"

namespace telesym::crash {
namespace {

enum class Message : uint8_t { kTombstone, kCause, kMemoryError, kHeap, kEntry, kThread, kLeaf };

struct Nesting {
  Message parent;
  int field;
  Message child;
};

// Every repeated field, and the way to it. No message nests in itself.
constexpr Nesting kNestings[] = {
    {Message::kTombstone, wire::Tombstone::kCommandLineFieldNumber, Message::kLeaf},
    {Message::kTombstone, wire::Tombstone::kCausesFieldNumber, Message::kCause},
    {Message::kTombstone, wire::Tombstone::kThreadsFieldNumber, Message::kEntry},
    {Message::kCause, wire::Cause::kMemoryErrorFieldNumber, Message::kMemoryError},
    {Message::kMemoryError, wire::MemoryError::kHeapFieldNumber, Message::kHeap},
    {Message::kHeap, wire::HeapObject::kAllocationFieldNumber, Message::kLeaf},
    {Message::kHeap, wire::HeapObject::kDeallocationFieldNumber, Message::kLeaf},
    {Message::kEntry, wire::ThreadEntry::kThreadFieldNumber, Message::kThread},
    {Message::kThread, wire::Thread::kFramesFieldNumber, Message::kLeaf},
    {Message::kThread, wire::Thread::kMemoryFieldNumber, Message::kLeaf},
};

// Counts the objects that parsing would allocate, since two bytes can ask for hundreds. Returns
// the size of the leading fields that are whole.
size_t Survey(Bytes bytes, Message message, size_t& records) {
  enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kSized = 2, kFixed32 = 5 };
  ByteReader reader(bytes);
  size_t whole = 0;
  while (!reader.AtEnd() && records <= kMaxRecords) {
    const uint64_t tag = reader.Uleb();
    const uint64_t type = tag & 7;
    Bytes value;
    if (type == kVarint) {
      reader.Uleb();
    } else if (type == kSized) {
      value = reader.Take(reader.Uleb());
    } else if (type == kFixed64 || type == kFixed32) {
      reader.Skip(type == kFixed64 ? 8 : 4);
    } else {
      break;
    }
    if (!reader.ok() || tag < 8 || tag > UINT32_MAX) break;
    for (const Nesting& nesting : kNestings) {
      if (nesting.parent != message || std::cmp_not_equal(nesting.field, tag >> 3)) continue;
      ++records;
      // What follows damage has not been counted, so it must not be parsed.
      if (nesting.child != Message::kLeaf && Survey(value, nesting.child, records) < value.size()) {
        return whole;
      }
    }
    whole = reader.offset();
  }
  return whole;
}

Thread ToThread(Thread::Role role, uint64_t tid,
                const google::protobuf::RepeatedPtrField<wire::Frame>& frames) {
  Thread thread;
  thread.role = role;
  thread.tid = tid;
  thread.frames.reserve(frames.size());
  for (const wire::Frame& from : frames) {
    NativeFrame frame;
    frame.number = thread.frames.size();
    frame.pc = from.relative_pc();
    SetMapping(from.mapping(), frame);
    if (from.offset() != 0) frame.offset = from.offset();
    frame.symbol = from.symbol();
    if (!frame.symbol.empty()) frame.symbol_offset = from.symbol_offset();
    frame.build_id = BuildId(from.build_id());
    thread.frames.push_back({std::move(frame), std::nullopt});
  }
  return thread;
}

// In the order of a text tombstone: the crashed thread, the heap's stacks, the other threads.
std::vector<Thread> ToThreads(const wire::Tombstone& tombstone) {
  using Role = Thread::Role;
  std::vector<Thread> threads;
  for (const wire::Cause& cause : tombstone.causes()) {
    const wire::HeapObject& heap = cause.memory_error().heap();
    if (!heap.deallocation().empty()) {
      threads.push_back(
          ToThread(Role::kDeallocation, heap.deallocation_tid(), heap.deallocation()));
    }
    if (!heap.allocation().empty()) {
      threads.push_back(ToThread(Role::kAllocation, heap.allocation_tid(), heap.allocation()));
    }
  }
  bool found = false;
  for (const wire::ThreadEntry& entry : tombstone.threads()) {
    Thread thread = ToThread(Role::kThread, entry.tid(), entry.thread().frames());
    thread.name = entry.thread().name();
    for (const wire::MemoryDump& dump : entry.thread().memory()) {
      if (thread.frames.empty() || !IsPcRegister(dump.register_name())) continue;
      AddCode(entry.thread().frames(0).pc(), dump.address(), dump.content(), thread);
    }
    thread.crashed = entry.tid() == tombstone.tid() && !std::exchange(found, true);
    const auto place = thread.crashed ? threads.begin() : threads.end();
    threads.insert(place, std::move(thread));
  }
  return threads;
}

Crash ToCrash(const wire::Tombstone& tombstone) {
  constexpr Architecture kArchitectures[] = {Architecture::kArm, Architecture::kArm64,
                                             Architecture::kX86, Architecture::kX86_64,
                                             Architecture::kRiscv64};
  Crash crash;
  if (tombstone.architecture() < std::size(kArchitectures)) {
    crash.architecture = kArchitectures[tombstone.architecture()];
  }
  SetFingerprint(tombstone.build_fingerprint(), crash);
  crash.pid = tombstone.pid();
  if (!tombstone.command_line().empty()) crash.process = tombstone.command_line(0);
  if (tombstone.has_signal()) {
    const wire::Signal& signal = tombstone.signal();
    crash.signal = {signal.number(), signal.name(), signal.code_name(), std::nullopt};
    if (signal.has_fault_address()) crash.signal->fault_address = signal.fault_address();
  }
  if (!tombstone.causes().empty()) crash.cause = tombstone.causes(0).text();
  crash.abort_message = tombstone.abort_message();
  crash.threads = ToThreads(tombstone);
  return crash;
}

}  // namespace

bool IsProtoTombstone(Bytes start) {
  // The tag of the architecture or, on ARM32, of the fingerprint. Both are control characters.
  return !start.empty() && (start[0] == 0x08 || start[0] == 0x12);
}

absl::StatusOr<Report> ParseProtoTombstone(Bytes file) {
  size_t records = 0;
  const size_t whole =
      file.size() > kMaxReportSize ? 0 : Survey(file, Message::kTombstone, records);
  if (file.size() > kMaxReportSize || records > kMaxRecords) {
    return absl::ResourceExhaustedError(absl::StrCat("the protobuf tombstone passes the limit of ",
                                                     kMaxReportSize >> 20, " MiB or ", kMaxRecords,
                                                     " frames and threads"));
  }
  wire::Tombstone tombstone;
  if (!tombstone.ParseFromArray(file.data(), static_cast<int>(whole)) ||
      tombstone.threads().empty()) {
    return absl::InvalidArgumentError(
        "the protobuf tombstone is cut short or damaged, and no thread can be read; copy it as "
        "binary, not as text");
  }
  Report report;
  report.crashes.push_back(ToCrash(tombstone));
  if (whole < file.size()) {
    report.warnings.push_back(absl::StrCat("the protobuf tombstone is cut short or damaged after ",
                                           whole, " bytes; threads may be missing"));
  } else if (!report.crashes[0].threads[0].crashed) {
    report.warnings.emplace_back("the protobuf tombstone lacks the thread that crashed");
  }
  return report;
}

}  // namespace telesym::crash
