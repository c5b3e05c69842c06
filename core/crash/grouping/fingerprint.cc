#include "core/crash/grouping/fingerprint.h"

#include <algorithm>
#include <map>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/sha256.h"
#include "core/crash/grouping/names.h"
#include "re2/re2.h"

namespace telesym::crash {
namespace {

constexpr size_t kParts = 5;
// How far down a stack its parts are sought.
constexpr size_t kWindow = 256;
// A function that is there this often has overflowed the stack.
constexpr int kOverflowRepeats = 16;

// From the least telling to the most.
enum class Standing { kMachinery, kPlatform, kApp };

struct Part {
  std::string name;
  Standing standing;
  const StackEntry* entry;
};

// Compilers number lambdas and anonymous classes in the order in which they meet them.
std::string StableName(absl::string_view function) {
  static const RE2 kNumbering(R"((\$_?|Lambda|#|'lambda|lambda-)\d+)");
  std::string name = BareName(function);
  RE2::GlobalReplace(&name, kNumbering, "\\1");
  return name;
}

Standing StandingOf(const std::string& name, absl::string_view path) {
  static const RE2 kMachinery(
      R"((?:__)?(?:GI_+)?(?:abort|raise|gsignal|tgkill|pthread_kill\w*|assert\w*|libc_fatal|)"
      R"(fortify_fatal|stack_chk_fail|android_log_assert|abort_message|clang_call_terminate|)"
      R"(demangling_terminate_handler|default_terminate_handler|restore_rt|kernel_rt_sigreturn)|)"
      R"((?:__cxa_|__cxxabiv1::|_Unwind_|__asan|__hwasan|__ubsan|__sanitizer|rust_panic|)"
      R"(rust_begin_unwind|__rust|std::(?:__)?terminate|(?:std|core)::panick).*|)"
      R"(.*\$\$(?:(?:External|Internal)Synthetic|Lambda).*|.*\.(?:access\$|\$r8\$).*)");
  static const RE2 kPlatform(
      R"((?:std::|core::|alloc::|__gnu_cxx::|java\.|javax\.|jdk\.|sun\.|libcore\.|dalvik\.|)"
      R"(androidx?\.|com\.android\.(?:internal|server)\.|kotlinx?\.|__libc_start).*|_start)");
  if (RE2::FullMatch(name, kMachinery) || IsRuntimeFrame(path, name) ||
      absl::StartsWith(FileName(path), "libclang_rt.")) {
    return Standing::kMachinery;
  }
  // Nameless code in no file says nothing at all.
  if (name.empty() && !absl::StrContains(path, ".so") && !absl::StartsWith(path, "/")) {
    return Standing::kMachinery;
  }
  return IsSystemPath(path) || RE2::FullMatch(name, kPlatform) ? Standing::kPlatform
                                                               : Standing::kApp;
}

// Which function of a cycle runs out of stack is chance, so the cycle itself names the crash.
std::vector<std::string> OverflowCycle(std::span<const Part> parts, bool overflowed) {
  std::map<absl::string_view, int> counts;
  for (const Part& part : parts) counts[part.name] += part.name.empty() ? 0 : 1;
  std::vector<std::string> cycle;
  // A crash in a function of its own need not be an overflow, however deep its callers recurse.
  if (!overflowed && counts[parts[0].name] < kOverflowRepeats) return cycle;
  for (const auto& [name, count] : counts) {
    if (count >= kOverflowRepeats) cycle.emplace_back(name);
  }
  return cycle;
}

void AddTopParts(std::span<const Part> parts, Fingerprint& fingerprint) {
  fingerprint.provisional = parts[0].name.empty();
  std::vector<std::string>& texts = fingerprint.parts;
  for (const Part& part : parts) {
    std::string text = part.name.empty() ? std::string(FileName(part.entry->path)) : part.name;
    if (fingerprint.provisional && texts.empty())
      absl::StrAppend(&text, "+0x", absl::Hex(part.entry->pc));
    if (texts.empty() || texts.back() != text) texts.push_back(std::move(text));
    if (texts.size() == kParts) break;
  }
}

// The system library that crashed, unless it is one whose functions a compiler may inline.
absl::string_view CrashedLibrary(std::span<const Part> parts) {
  static const RE2 kInlinable(R"((?:lib(?:c|m|c\+\+|stdc\+\+)\.so.*))");
  for (const Part& part : parts) {
    if (part.standing == Standing::kApp) break;
    const absl::string_view name = FileName(part.entry->path);
    if (part.standing == Standing::kPlatform && IsSystemPath(part.entry->path) &&
        absl::StrContains(name, ".so") && !RE2::FullMatch(std::string(name), kInlinable)) {
      return name;
    }
  }
  return {};
}

}  // namespace

Fingerprint FingerprintOf(absl::string_view exception, std::span<const StackEntry> stack,
                          bool overflowed) {
  if (stack.empty()) return {};
  std::vector<Part> parts;
  for (const StackEntry& entry : stack.first(std::min(stack.size(), kWindow))) {
    std::string name = StableName(entry.function);
    const Standing standing = StandingOf(name, entry.path);
    parts.push_back({std::move(name), standing, &entry});
  }
  const Standing best = std::ranges::max(parts, {}, &Part::standing).standing;
  const absl::string_view library = best == Standing::kApp ? CrashedLibrary(parts) : "";
  std::erase_if(parts, [&](const Part& part) { return part.standing != best; });

  Fingerprint fingerprint = {"", OverflowCycle(parts, overflowed)};
  if (fingerprint.parts.empty()) {
    AddTopParts(parts, fingerprint);
    if (!library.empty()) fingerprint.parts.emplace(fingerprint.parts.begin(), library);
  }
  if (!exception.empty()) fingerprint.parts.emplace(fingerprint.parts.begin(), exception);
  const std::string digest = Sha256::Of(AsBytes(absl::StrJoin(fingerprint.parts, "\n")));
  fingerprint.digest = absl::BytesToHexString(digest.substr(0, 8));
  return fingerprint;
}

}  // namespace telesym::crash
