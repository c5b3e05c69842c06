#include "core/perf/processes.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/base/module_id.h"

namespace telesym::perf {
namespace {

// A task goes on running in the kernel, and being sampled, after its exit is recorded.
constexpr uint64_t kLingerNanoseconds = 500'000'000;
// Every process outside the recorder's PID namespace has this ID.
constexpr uint32_t kOutsider = 0;

bool IsAnonymous(absl::string_view path) {
  for (const char* prefix :
       {"//anon", "/anon_hugepage", "/dev/zero", "/SYSV", "[anon", "[heap]", "[stack"}) {
    if (absl::StartsWith(path, prefix)) return true;
  }
  return path.empty();
}

}  // namespace

std::shared_ptr<Image> ImageOf(const Mmap& mmap, uint64_t time) {
  auto image = std::make_shared<Image>();
  image->path =
      IsAnonymous(mmap.path) ? kAnonymous : std::string(absl::StripSuffix(mmap.path, " (deleted)"));
  if (const auto id = ModuleId::FromValue(ModuleId::Kind::kGnu, AsText(mmap.build_id))) {
    image->id = id->ToString();
  }
  image->inode = mmap.inode;
  image->mapped_at = time;
  return image;
}

absl::string_view Process::ThreadName(uint32_t tid) const {
  const auto found = threads_.find(tid);
  return found == threads_.end() ? absl::string_view() : found->second.name;
}

Process::Thread& Process::Start(uint32_t tid) {
  Thread& thread = threads_[tid];
  if (!std::exchange(thread.running, true)) ++running_;
  return thread;
}

void Processes::Apply(const Record& record, uint64_t time) {
  ForgetDeparted(time);
  if (const auto* comm = std::get_if<Comm>(&record)) Rename(*comm);
  if (const auto* fork = std::get_if<Fork>(&record)) Spawn(*fork, time);
  if (const auto* exit = std::get_if<Exit>(&record)) End(*exit, time);
}

void Processes::Map(uint32_t pid, uint64_t start, uint64_t end, View view) {
  if (pid == kOutsider) return;
  std::shared_ptr<AddressSpace>& code = Get(pid).code_;
  if (!code) {
    code = std::make_shared<AddressSpace>();
  } else if (code.use_count() > 1) {
    regions_copied_ += code->size();
    code = std::make_shared<AddressSpace>(*code);
  }
  if (view.image) {
    code->Assign(start, end, std::move(view));
  } else {
    code->Erase(start, end);
  }
}

void Processes::Clear() {
  processes_.clear();
  departures_.clear();
}

const Process* Processes::Find(uint32_t pid) const {
  const auto found = processes_.find(pid);
  return found == processes_.end() ? nullptr : &found->second;
}

std::vector<uint32_t> Processes::Pids() const {
  std::vector<uint32_t> pids;
  pids.reserve(processes_.size());
  for (const auto& [pid, process] : processes_) pids.push_back(pid);
  return pids;
}

Process& Processes::Get(uint32_t pid) {
  Process& process = processes_[pid];
  if (process.serial_ == 0) process.serial_ = ++last_serial_;
  return process;
}

void Processes::Rename(const Comm& comm) {
  if (comm.pid == kOutsider) return;
  if (comm.exec) {
    // Any thread may call exec. It takes the PID, and its old thread ID ends without a record.
    const uint64_t start_time = Get(comm.pid).start_time_;
    processes_.erase(comm.pid);
    Get(comm.pid).start_time_ = start_time;
  }
  // The kernel's own limit is 63 bytes. Every fork copies the name.
  const std::string name(comm.name.substr(0, 255));
  Process& process = Get(comm.pid);
  process.Start(comm.tid).name = name;
  if (comm.tid == comm.pid) process.name_ = name;
}

void Processes::Spawn(const Fork& fork, uint64_t time) {
  if (fork.pid == kOutsider) return;
  std::string name;
  std::shared_ptr<AddressSpace> code;
  if (const Process* parent = Find(fork.parent_pid); parent != nullptr && !fork.synthetic) {
    name = std::string(parent->ThreadName(fork.parent_tid));
    code = parent->code_;
  }
  if (fork.tid == fork.pid) {
    processes_.erase(fork.pid);
    Process& child = Get(fork.pid);
    child.start_time_ = time;
    child.name_ = name;
    child.code_ = std::move(code);
  }
  Get(fork.pid).Start(fork.tid).name = std::move(name);
}

void Processes::End(const Exit& exit, uint64_t time) {
  const auto found = processes_.find(exit.pid);
  if (found == processes_.end()) return;
  Process& process = found->second;
  if (std::exchange(process.threads_[exit.tid].running, false)) --process.running_;
  departures_.push_back({time, process.serial_, exit});
}

void Processes::ForgetDeparted(uint64_t now) {
  for (; !departures_.empty() && EndOf(departures_.front().time, kLingerNanoseconds) < now;
       departures_.pop_front()) {
    const Departure& departure = departures_.front();
    const auto found = processes_.find(departure.exit.pid);
    if (found == processes_.end() || found->second.serial_ != departure.serial) continue;
    auto& threads = found->second.threads_;
    const auto thread = threads.find(departure.exit.tid);
    if (thread != threads.end() && !thread->second.running) threads.erase(thread);
    if (threads.empty()) processes_.erase(found);
  }
}

}  // namespace telesym::perf
