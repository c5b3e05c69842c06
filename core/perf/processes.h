// What each process has mapped and what its threads are called, at one moment of a recording.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/perf/range_map.h"
#include "core/perf/records.h"

namespace telesym::perf {

// The path of all memory that no file backs.
inline constexpr char kAnonymous[] = "[anonymous]";

// What was mapped. Forked processes share it, and whoever learns its ID later may fill that in.
struct Image {
  std::string path;
  // A module ID's text form, or empty.
  std::string id;
  uint64_t inode = 0;
  // On the records' clock.
  uint64_t mapped_at = 0;
  // Whether a missing ID has been looked for.
  bool examined = false;
};

std::shared_ptr<Image> ImageOf(const Mmap& mmap, uint64_t time);

struct View {
  std::shared_ptr<Image> image;
  // Added to an address, modulo 2^64, this gives its offset in the image.
  uint64_t to_offset = 0;
};

using AddressSpace = RangeMap<View>;
using Region = AddressSpace::Entry;

class Process {
 public:
  // Differs for each program that runs under a PID.
  uint64_t serial() const { return serial_; }
  // When it was forked, or 0 if that was not seen.
  uint64_t start_time() const { return start_time_; }
  bool exited() const { return running_ == 0; }
  const std::string& name() const { return name_; }
  // Empty if unknown.
  absl::string_view ThreadName(uint32_t tid) const;
  // Null if no code is mapped there. A region lasts until the next change to any process.
  const Region* Find(uint64_t address) const { return code_ ? code_->Find(address) : nullptr; }

 private:
  friend class Processes;

  struct Thread {
    std::string name;
    bool running = false;
  };

  Thread& Start(uint32_t tid);

  uint64_t serial_ = 0;
  uint64_t start_time_ = 0;
  std::string name_;
  absl::flat_hash_map<uint32_t, Thread> threads_;
  size_t running_ = 0;
  // Shared after a fork, until either side maps something.
  std::shared_ptr<AddressSpace> code_;
};

// Takes records in the order of their times. The kernel reports no unmapping, and none is needed:
// code cannot run at an address again until a record says that something new is there.
class Processes {
 public:
  // Takes a Comm, Fork or Exit, and ignores the rest.
  void Apply(const Record& record, uint64_t time);
  // A view with no image clears the range.
  void Map(uint32_t pid, uint64_t start, uint64_t end, View view);
  void Clear();

  // Null if unknown. A process lasts until the next change to any.
  const Process* Find(uint32_t pid) const;
  std::vector<uint32_t> Pids() const;
  // How many regions have been copied in all, for callers that must bound their work.
  uint64_t regions_copied() const { return regions_copied_; }

 private:
  struct Departure {
    uint64_t time;
    uint64_t serial;
    Exit exit;
  };

  Process& Get(uint32_t pid);
  void Rename(const Comm& comm);
  void Spawn(const Fork& fork, uint64_t time);
  void End(const Exit& exit, uint64_t time);
  void ForgetDeparted(uint64_t now);

  absl::flat_hash_map<uint32_t, Process> processes_;
  std::deque<Departure> departures_;
  uint64_t last_serial_ = 0;
  uint64_t regions_copied_ = 0;
};

}  // namespace telesym::perf
