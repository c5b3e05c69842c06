#include "client/profiler/jit_map.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "client/profiler/proc.h"
#include "core/base/status_macros.h"

namespace telesym::profiler {
namespace {

// Any user can write a map, and the agent may be root's.
constexpr size_t kMaxMemory = 64 << 20;
constexpr uint64_t kMaxGrowth = 256 << 20;
constexpr size_t kMaxLineSize = 1 << 20;
constexpr size_t kMaxNameSize = 4096;

constexpr size_t kChunkSize = 16 << 10;
constexpr size_t kTailSize = 256;

bool TakeHex(absl::string_view& text, uint64_t& value) {
  const size_t end = std::min(text.find_first_of(" \t"), text.size());
  const bool ok = absl::SimpleHexAtoi(text.substr(0, end), &value);
  text = absl::StripLeadingAsciiWhitespace(text.substr(end));
  return ok;
}

File OpenFolder(const std::string& path) {
  return File(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
}

}  // namespace

// Counts itself, and its place in the range map, for as long as some address has it.
class JitMap::Name {
 public:
  Name(absl::string_view text, size_t& memory) : text_(text), memory_(memory) { memory_ += cost(); }
  Name(const Name&) = delete;
  Name& operator=(const Name&) = delete;
  ~Name() { memory_ -= cost(); }

  const std::string& text() const { return text_; }

 private:
  size_t cost() const { return text_.size() + 160; }

  std::string text_;
  size_t& memory_;
};

JitMap::JitMap(pid_t pid, pid_t task, absl::Time started, size_t& memory)
    : folder_(OpenFolder(ProcPath(task, "root/tmp"))),
      owner_(geteuid()),
      started_(started),
      memory_(memory) {
  const std::vector<uint32_t> pids = StatusNumbers(task, "NStgid");
  const std::vector<uint32_t> users = StatusNumbers(task, "Uid");
  // A process that has ended may well have shared our namespaces.
  if (folder_.fd() < 0) folder_ = OpenFolder("/tmp");
  const bool inside = !pids.empty() && access(ProcPath(task, "root").c_str(), F_OK) == 0;
  file_name_ = absl::StrCat("perf-", inside ? pids.back() : pid, ".map");
  if (!users.empty()) owner_ = users.back();
}

absl::StatusOr<std::optional<File>> JitMap::Open() const {
  // O_PATH looks at a link, a FIFO or a device without opening it.
  const File handle(openat(folder_.fd(), file_name_.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  struct stat info = {};
  if (handle.fd() < 0 || fstat(handle.fd(), &info) != 0) return std::nullopt;
  if (!S_ISREG(info.st_mode)) return absl::InvalidArgumentError("it is not a regular file");
  if (info.st_uid != owner_ && info.st_uid != 0) {
    return absl::PermissionDeniedError("it belongs neither to the process's user nor to root");
  }
  // File times come from a coarser clock.
  if (absl::TimeFromTimespec(info.st_mtim) < started_ - absl::Milliseconds(20)) {
    return absl::FailedPreconditionError("it is older than the process, so it is another's");
  }
  File file(
      open(absl::StrCat("/proc/self/fd/", handle.fd()).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (file.fd() < 0) return ErrnoError("cannot open it");
  return file;
}

absl::Status JitMap::Update(bool ended) {
  if (given_up_) return absl::OkStatus();
  const std::string path = "/tmp/" + file_name_;
  ASSIGN_OR_RETURN(const std::optional<File> file, About(path, Open()));
  return file ? About(path, Read(*file, ended)) : absl::OkStatus();
}

absl::Status JitMap::Read(const File& file, bool ended) {
  ASSIGN_OR_RETURN(const uint64_t size, file.Size());
  ASSIGN_OR_RETURN(const std::string tail,
                   file.Read(contents_.size - contents_.tail.size(), contents_.tail.size()));
  if (size < contents_.size || tail != contents_.tail) contents_ = {};
  if (size - contents_.size > kMaxGrowth) return GiveUp("it grew by more than 256 MiB at once");
  absl::Status damage;
  while (contents_.size < size) {
    ASSIGN_OR_RETURN(const std::string chunk, file.Read(contents_.size, kChunkSize));
    if (chunk.empty()) break;
    contents_.size += chunk.size();
    contents_.tail = chunk.substr(chunk.size() - std::min(chunk.size(), kTailSize));
    damage.Update(Add(contents_.decoder.Feed(chunk)));
    if (contents_.decoder.pending_size() > kMaxLineSize) return GiveUp("a line is over 1 MiB");
    if (memory_ > kMaxMemory) return GiveUp("the JIT names of all processes pass 64 MiB");
  }
  if (ended) damage.Update(Add(contents_.decoder.Feed("")));
  return damage;
}

absl::Status JitMap::Add(const std::vector<std::string>& lines) {
  absl::Status damage;
  for (const std::string& line : lines) {
    ++contents_.lines;
    absl::string_view rest = absl::StripAsciiWhitespace(line);
    if (rest.empty()) continue;
    uint64_t start = 0;
    uint64_t size = 0;
    if (TakeHex(rest, start) && TakeHex(rest, size) && !rest.empty()) {
      contents_.names.Assign(start, perf::EndOf(start, size),
                             std::make_shared<Name>(rest.substr(0, kMaxNameSize), memory_));
    } else if (damage.ok()) {
      damage = absl::InvalidArgumentError(
          absl::StrCat("line ", contents_.lines,
                       " is not a start and a size in hex and a name; such lines are ", "skipped"));
    }
  }
  return damage;
}

absl::Status JitMap::GiveUp(absl::string_view cause) {
  given_up_ = true;
  contents_ = {};
  return absl::ResourceExhaustedError(absl::StrCat(cause, "; the file is no longer read"));
}

const std::string* JitMap::Find(uint64_t address) const {
  const auto* entry = contents_.names.Find(address);
  return entry != nullptr ? &entry->value->text() : nullptr;
}

}  // namespace telesym::profiler
