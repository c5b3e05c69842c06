#include "client/profiler/proc.h"

#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <optional>
#include <sstream>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/profiler/clock.h"

namespace telesym::profiler {
namespace {

std::vector<pid_t> ListNumbers(const std::string& path) {
  std::vector<pid_t> numbers;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    pid_t number = 0;
    if (absl::SimpleAtoi(entry->d_name, &number)) numbers.push_back(number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

struct Stat {
  std::string name;
  bool ended = false;
  pid_t parent = 0;
  // On the records' clock.
  uint64_t start_time = 0;
};

// "PID (NAME) STATE PARENT ...", where the name may hold any character.
std::optional<Stat> ReadStat(pid_t pid, pid_t thread) {
  constexpr size_t kStartField = 19;
  std::ostringstream contents;
  contents << std::ifstream(ProcPath(pid, absl::StrCat("task/", thread, "/stat"))).rdbuf();
  const std::string text = contents.str();
  const size_t open = text.find('(');
  const size_t close = text.rfind(") ");
  if (close == std::string::npos) return std::nullopt;
  const std::vector<std::string> fields = absl::StrSplit(text.substr(close + 2), ' ');
  Stat stat = {.name = text.substr(open + 1, close - open - 1),
               .ended = fields[0] == "Z" || fields[0] == "X"};
  uint64_t ticks = 0;
  if (fields.size() <= kStartField || !absl::SimpleAtoi(fields[1], &stat.parent) ||
      !absl::SimpleAtoi(fields[kStartField], &ticks)) {
    return std::nullopt;
  }
  const uint64_t age = Now(CLOCK_BOOTTIME) - ticks * (1'000'000'000 / sysconf(_SC_CLK_TCK));
  stat.start_time = Now() - std::min(age, Now());
  return stat;
}

}  // namespace

std::string ProcPath(pid_t pid, absl::string_view name) {
  return absl::StrCat("/proc/", pid, "/", name);
}

std::string FirstLine(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

void ForEachLine(const std::string& path, absl::FunctionRef<void(absl::string_view)> visit) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) visit(line);
}

std::vector<uint32_t> StatusNumbers(pid_t pid, absl::string_view field) {
  std::vector<uint32_t> numbers;
  ForEachLine(ProcPath(pid, "status"), [&](absl::string_view line) {
    if (!absl::ConsumePrefix(&line, field) || !absl::ConsumePrefix(&line, ":")) return;
    for (const absl::string_view word : absl::StrSplit(line, '\t')) {
      uint32_t number = 0;
      if (absl::SimpleAtoi(word, &number)) numbers.push_back(number);
    }
  });
  return numbers;
}

std::vector<pid_t> ListProcesses() { return ListNumbers("/proc"); }

std::vector<pid_t> ListThreads(pid_t pid) { return ListNumbers(ProcPath(pid, "task")); }

std::vector<pid_t> WithDescendants(std::vector<pid_t> pids) {
  absl::flat_hash_map<pid_t, std::vector<pid_t>> children;
  for (const pid_t pid : ListProcesses()) {
    if (const std::optional<Stat> stat = ReadStat(pid, pid)) children[stat->parent].push_back(pid);
  }
  absl::flat_hash_set<pid_t> seen(pids.begin(), pids.end());
  pids.assign(seen.begin(), seen.end());
  for (size_t i = 0; i < pids.size(); ++i) {
    for (const pid_t child : children[pids[i]]) {
      if (seen.insert(child).second) pids.push_back(child);
    }
  }
  return pids;
}

void ForEachMapping(pid_t pid, absl::FunctionRef<void(const perf::Mmap&)> visit) {
  // "START-END PERMISSIONS OFFSET DEVICE INODE   PATH"
  ForEachLine(ProcPath(pid, "maps"), [&](absl::string_view line) {
    const std::vector<absl::string_view> fields = absl::StrSplit(line, absl::MaxSplits(' ', 5));
    if (fields.size() < 6 || absl::StartsWith(fields[1], "---")) return;
    const std::pair<absl::string_view, absl::string_view> range = absl::StrSplit(fields[0], '-');
    const std::pair<absl::string_view, absl::string_view> device = absl::StrSplit(fields[3], ':');
    uint32_t major = 0;
    uint32_t minor = 0;
    perf::Mmap mmap;
    mmap.pid = pid;
    mmap.space = perf::Space::kUser;
    mmap.executable = absl::StrContains(fields[1], 'x');
    mmap.path = absl::StripLeadingAsciiWhitespace(fields[5]);
    if (absl::SimpleHexAtoi(range.first, &mmap.start) &&
        absl::SimpleHexAtoi(range.second, &mmap.end) &&
        absl::SimpleHexAtoi(fields[2], &mmap.offset) && absl::SimpleAtoi(fields[4], &mmap.inode) &&
        absl::SimpleHexAtoi(device.first, &major) && absl::SimpleHexAtoi(device.second, &minor)) {
      mmap.device = uint64_t{minor} << 32 | major;
      visit(mmap);
    }
  });
}

void Scan(const std::vector<pid_t>& pids, perf::Processes& processes) {
  absl::flat_hash_map<std::string, std::shared_ptr<perf::Image>> images;
  for (const pid_t pid : pids) {
    const std::optional<Stat> leader = ReadStat(pid, pid);
    if (!leader) continue;
    const uint32_t id = pid;
    processes.Apply(perf::Fork{id, id, 0, 0, /*synthetic=*/true}, leader->start_time);
    // A first thread that has ended shows no mappings, though the others run on.
    pid_t running = pid;
    for (const pid_t thread : ListThreads(pid)) {
      const std::optional<Stat> stat = thread == pid ? leader : ReadStat(pid, thread);
      if (!stat) continue;
      const uint32_t tid = thread;
      processes.Apply(perf::Comm{id, tid, stat->name}, Now());
      if (stat->ended) processes.Apply(perf::Exit{id, tid}, Now());
      if (!stat->ended) running = thread;
    }
    ForEachMapping(running, [&](const perf::Mmap& mmap) {
      if (!mmap.executable) return;
      std::shared_ptr<perf::Image> image = perf::ImageOf(mmap, Now());
      // Most processes map the same few files.
      if (mmap.inode != 0) {
        const std::string key = absl::StrCat(mmap.device, " ", mmap.inode, mmap.path);
        image = images.try_emplace(key, image).first->second;
      }
      processes.Map(pid, mmap.start, mmap.end, {image, mmap.offset - mmap.start});
    });
  }
}

}  // namespace telesym::profiler
