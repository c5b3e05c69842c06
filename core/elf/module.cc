#include "core/elf/module.h"

#include <algorithm>

#include "absl/strings/match.h"

namespace telesym::elf {
namespace {

constexpr uint64_t kAreaSize = 0x4000'0000;

// A stretch of addresses that sections fill in order.
class Area {
 public:
  explicit Area(uint64_t start) : next_(start), limit_(start + kAreaSize) {}

  bool Place(Section& section) {
    const uint64_t alignment = std::max<uint64_t>(section.alignment, 1);
    const uint64_t size = section.range.size();
    if (alignment > kAreaSize || size > kAreaSize) return false;
    const uint64_t start = (next_ + alignment - 1) / alignment * alignment;
    next_ = start + size;
    section.range = {start, next_};
    return next_ <= limit_;
  }

 private:
  uint64_t next_;
  uint64_t limit_;
};

}  // namespace

bool IsSizedByLoader(const Section& section) {
  return section.name == ".plt" || section.name == ".init.plt" ||
         absl::EndsWith(section.name, ".ftrace_trampoline");
}

// The loader packs executable sections in the order of their headers, each at its alignment, but
// allocates .init* apart. Two things make all that follows them uncertain: .exit*, which goes with
// .init* in a kernel that cannot unload modules, and a section that the loader sizes.
absl::Status PlaceModuleCode(std::span<Section> sections) {
  const auto is_init = [](const Section& s) { return absl::StartsWith(s.name, ".init"); };
  const auto is_packed = [&](const Section& s) {
    return (s.IsCode() || IsSizedByLoader(s)) && !is_init(s);
  };
  const auto first = std::ranges::find_if(sections, is_packed);
  auto text = std::ranges::find(sections, ".text", &Section::name);
  if (text == sections.end()) text = first;

  Area after_text(0);
  Area elsewhere(kAreaSize);
  bool certain = false;
  for (auto section = sections.begin(); section != sections.end(); ++section) {
    certain |= section == text;
    if (certain && is_packed(*section)) {
      // Unless .text opens the allocation, only its own alignment is known of its address.
      certain = !absl::StartsWith(section->name, ".exit") && !IsSizedByLoader(*section) &&
                (text == first || section->alignment <= text->alignment);
    }
    if (!section->IsCode()) continue;
    if (!(certain && !is_init(*section) ? after_text : elsewhere).Place(*section)) {
      return absl::InvalidArgumentError("corrupt kernel module: its code takes more than 1 GiB");
    }
  }
  return absl::OkStatus();
}

}  // namespace telesym::elf
