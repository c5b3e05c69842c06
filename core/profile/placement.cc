#include "core/profile/placement.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/profile/id_table.h"

namespace telesym::profile {
namespace {

constexpr absl::string_view kKernelName = "[kernel.kallsyms]";
constexpr uint64_t kKernelHalf = uint64_t{1} << 63;

// perf puts the symbol's address in the offset, and starts the mapping there or, long ago, at 0.
// Converters may leave something else in the offset: 0, the KASLR slide, or ppc64's PAGE_OFFSET.
uint64_t KernelSymbolAddress(const pprof::Mapping& mapping) {
  constexpr uint64_t kPpc64PageOffset = 0xc000000000000000;
  constexpr uint64_t kMaxKernelSize = 1 << 30;
  const uint64_t start = mapping.memory_start();
  const uint64_t offset = mapping.file_offset();
  const bool is_address = offset != 0 && offset != kPpc64PageOffset &&
                          (offset >= start || start - offset < kMaxKernelSize);
  return is_address ? offset : start;
}

// perf writes "[name]" for a module whose file it did not find.
bool IsKernelModule(const pprof::Mapping& mapping, absl::string_view name) {
  for (const absl::string_view suffix : {".gz", ".xz", ".zst"}) absl::ConsumeSuffix(&name, suffix);
  return absl::EndsWith(name, ".ko") ||
         (absl::StartsWith(name, "[") && mapping.memory_start() >= kKernelHalf);
}

// Profiles of allocations and of locks take their stacks in a call, not in an interrupt.
bool CountsCalls(const pprof::Profile& profile) {
  return std::any_of(profile.sample_type().begin(), profile.sample_type().end(),
                     [&](const pprof::ValueType& type) {
                       return profile.string_table(type.unit()) == "bytes" ||
                              profile.string_table(type.type()) == "contentions";
                     });
}

}  // namespace

Placement PlacementOf(const pprof::Mapping& mapping, absl::string_view filename) {
  using enum Placement::Kind;
  const absl::string_view name = ModuleName(filename);
  const uint64_t start = mapping.memory_start();
  const uint64_t limit = mapping.memory_limit();
  const uint64_t offset = mapping.file_offset();
  if (absl::ConsumePrefix(&filename, kKernelName)) {
    return {kKernel, KernelSymbolAddress(mapping), filename.empty() ? "_stext" : filename};
  }
  if (start == 0 && offset == 0 && (limit == 0 || limit == UINT64_MAX)) return {kLinked, 0};
  if (absl::StartsWith(name, "vmlinux") && start >= kKernelHalf &&
      (offset == 0 || offset == start)) {
    return {kKernel, start, "_stext"};
  }
  if (offset == 0 && IsKernelModule(mapping, name)) return {kLinked, start};
  // The vDSO is a few pages, mapped whole. Some kernels give an address as its offset.
  constexpr uint64_t kMaxVdsoSize = 1 << 20;
  if (name == "[vdso]" && offset >= kMaxVdsoSize) return {kFile, start};
  return {kFile, start - offset};
}

absl::string_view ModuleName(absl::string_view filename) {
  if (absl::StartsWith(filename, kKernelName)) return kKernelName;
  if (absl::StartsWith(filename, "[")) return filename;
  absl::ConsumeSuffix(&filename, " (deleted)");
  return filename.substr(filename.rfind('/') + 1);
}

bool NamesFile(absl::string_view filename) {
  return !filename.empty() && filename[0] != '[' && filename != "//anon";
}

std::vector<int> FindCallees(const pprof::Profile& profile) {
  const IdTable locations(profile.location());
  const auto in_kernel = [&](int i) { return profile.location(i).address() >= kKernelHalf; };
  const int below_leaf = CountsCalls(profile) ? kCallsUnknown : kCallsNothing;
  std::vector<int> callees(profile.location_size(), kCallsNothing);
  for (const pprof::Sample& sample : profile.sample()) {
    int callee = below_leaf;
    for (const uint64_t id : sample.location_id()) {
      const int caller = locations.Find(id);
      // Below the kernel's frames is the instruction that it interrupted, not a call.
      const bool interrupted = callee >= 0 && in_kernel(callee) && !in_kernel(caller);
      if (!interrupted) callees[caller] = std::max(callees[caller], callee);
      callee = caller;
    }
  }
  return callees;
}

}  // namespace telesym::profile
