#include "client/profiler/kernel.h"

#include <elf.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "client/profiler/proc.h"
#include "core/base/byte_reader.h"
#include "core/base/module_id.h"
#include "core/base/status_macros.h"
#include "core/perf/profile_builder.h"

namespace telesym::profiler {
namespace {

constexpr char kBpf[] = "[bpf]";

std::string ReadBuildId(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  const std::string bytes = contents.str();
  for (ByteReader notes(AsBytes(bytes)); !notes.AtEnd();) {
    const uint32_t name_size = notes.U32();
    const uint32_t size = notes.U32();
    const uint32_t type = notes.U32();
    const absl::string_view name = ByteReader(notes.Take(name_size)).CString();
    notes.Skip(-name_size % 4);
    const auto id = ModuleId::FromValue(ModuleId::Kind::kGnu, AsText(notes.Take(size)));
    if (id && type == NT_GNU_BUILD_ID && name == "GNU") return id->ToString();
    notes.Skip(-size % 4);
  }
  return "";
}

}  // namespace

Kernel::Kernel(std::string root) : root_(std::move(root)) { Refresh(/*forced=*/true); }

// "NAME SIZE USERS DEPENDANTS STATE ADDRESS". The summary leaves out what changes with use.
perf::RangeMap<std::string> Kernel::ReadModules(std::string& summary) const {
  perf::RangeMap<std::string> modules;
  ForEachLine(root_ + "/proc/modules", [&](absl::string_view line) {
    const std::vector<absl::string_view> fields = absl::StrSplit(line, ' ');
    uint64_t size = 0;
    uint64_t start = 0;
    if (fields.size() < 6 || !absl::SimpleAtoi(fields[1], &size) ||
        !absl::SimpleHexAtoi(fields[5], &start)) {
      return;
    }
    modules.Assign(start, perf::EndOf(start, size), absl::StrCat("[", fields[0], "]"));
    absl::StrAppend(&summary, fields[0], fields[1], fields[5]);
  });
  return modules;
}

void Kernel::Refresh(bool forced) {
  std::string summary;
  modules_ = ReadModules(summary);
  if (std::exchange(module_summary_, summary) != summary || forced) ReadSymbols();
}

// "ADDRESS TYPE NAME", and then "\t[OWNER]" outside the core.
void Kernel::ReadSymbols() {
  entries_.clear();
  generated_ = {};
  text_.assign(1, '\0');
  const auto store = [this](absl::string_view text) {
    const uint32_t offset = text_.size();
    text_.append(text.data(), text.size()).push_back('\0');
    return offset;
  };
  uint64_t start = 0;
  uint64_t end = 0;
  uint32_t last_owner = 0;
  ForEachLine(root_ + "/proc/kallsyms", [&](absl::string_view line) {
    const size_t tab = line.find('\t');
    if (tab == absl::string_view::npos && !absl::EndsWith(line, "text")) return;
    const std::vector<absl::string_view> fields = absl::StrSplit(line.substr(0, tab), ' ');
    uint64_t address = 0;
    if (fields.size() != 3 || !absl::SimpleHexAtoi(fields[0], &address) || address == 0) return;
    if (tab == absl::string_view::npos) {
      if (fields[2] == "_stext") start = address;
      if (fields[2] == "_etext") end = address;
      return;
    }
    // Arm's $x and $d, and local labels, are not functions.
    if (absl::StartsWith(fields[2], "$") || absl::StartsWith(fields[2], ".L")) return;
    const absl::string_view owner = line.substr(tab + 1);
    if (owner != &text_[last_owner]) last_owner = store(owner);
    const bool code = absl::StrContains("tTwW", fields[1]);
    entries_.push_back({address, last_owner, code ? store(fields[2]) : 0});
  });
  std::ranges::stable_sort(entries_, {}, &Entry::address);
  entries_.shrink_to_fit();
  text_.shrink_to_fit();

  auto image = std::make_shared<perf::Image>(perf::kKernelPath);
  core_ = {0, UINT64_MAX, {image}};
  if (start == 0 || end <= start) return;
  image->path += "_stext";
  image->id = ReadBuildId(root_ + "/sys/kernel/notes");
  core_ = {start, end, {image}};
}

void Kernel::Apply(const perf::KernelSymbol& change) {
  generated_.Assign(change.start, change.end, change.removed ? "" : std::string(change.name));
}

std::optional<Kernel::Symbol> Kernel::Find(uint64_t address) const {
  if (const auto* generated = generated_.Find(address)) {
    if (generated->value.empty()) return std::nullopt;
    return Symbol{absl::StartsWith(generated->value, "bpf_") ? kBpf : "[kernel]", generated->value};
  }
  const auto next = std::ranges::upper_bound(entries_, address, {}, &Entry::address);
  if (next == entries_.begin()) return std::nullopt;
  const Entry& entry = *std::prev(next);
  const Symbol symbol = {&text_[entry.owner], &text_[entry.name]};
  // kallsyms has no sizes. A symbol ends with its module, and a trampoline with its page.
  const auto* module = modules_.Find(entry.address);
  uint64_t size = symbol.owner == kBpf ? 256 << 10 : 4096;
  if (module != nullptr && module->value == symbol.owner) size = module->end - entry.address;
  const auto* covered = generated_.Find(entry.address);
  if (symbol.name.empty() || address - entry.address >= size || covered != nullptr) {
    return std::nullopt;
  }
  return symbol;
}

absl::StatusOr<File> Kernel::CoreSymbols(const std::string& root) {
  constexpr size_t kChunkSize = 64 << 10;
  ASSIGN_OR_RETURN(File file, File::InMemory());
  absl::Status status;
  std::string chunk;
  ForEachLine(root + "/proc/kallsyms", [&](absl::string_view line) {
    if (!absl::StrContains(line, '\t')) absl::StrAppend(&chunk, line, "\n");
    if (chunk.size() >= kChunkSize) status.Update(file.Write(AsBytes(std::exchange(chunk, ""))));
  });
  RETURN_IF_ERROR(status);
  RETURN_IF_ERROR(file.Write(AsBytes(chunk)));
  return file;
}

}  // namespace telesym::profiler
