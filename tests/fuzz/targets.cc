#include "tests/fuzz/targets.h"

#include <string>
#include <utility>

#include "absl/strings/str_split.h"
#include "core/base/file.h"
#include "tests/fuzz/agent.h"

namespace telesym::fuzz {
namespace {

bool Maps(Bytes input) { return fuzz_agent_maps(File::InMemory(AsText(input)).value().fd()); }

// Those that share a function differ in their seeds.
constexpr std::pair<absl::string_view, Target> kTargets[] = {
    {"breakpad", Build}, {"crash", CrashReport}, {"dex", Dex},         {"dwarf", Build},
    {"elf", Elf},        {"go", Build},          {"gsym", Gsym},       {"index", StoredIndex},
    {"kallsyms", Build}, {"maps", Maps},         {"profile", Profile}, {"r8", R8},
    {"zip", Zip},
};

}  // namespace

Target FindTarget(absl::string_view name) {
  for (const auto& [own_name, target] : kTargets) {
    if (own_name == name) return target;
  }
  std::fprintf(stderr, "there is no fuzz target \"%s\"\n", std::string(name).c_str());
  std::exit(2);
}

std::vector<std::vector<uint8_t>> SplitFiles(Bytes input) {
  constexpr int kMaxFiles = 4;
  std::vector<std::vector<uint8_t>> files;
  for (const absl::string_view file :
       absl::StrSplit(AsText(input), absl::MaxSplits(kSeparator, kMaxFiles - 1))) {
    files.emplace_back(AsBytes(file).begin(), AsBytes(file).end());
  }
  if (files.empty()) files.emplace_back();
  return files;
}

void Touch(absl::string_view text) {
  if (text.empty()) return;
  [[maybe_unused]] const volatile char ends = static_cast<char>(text.front() ^ text.back());
}

}  // namespace telesym::fuzz
