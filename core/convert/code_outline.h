// Where a build's ELF files say that its code and functions lie. A symbol file names no code ranges
// to conflict with, so this is how one from another link is found out.
#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "core/base/address.h"

namespace telesym {

class CodeOutline {
 public:
  struct Misfits {
    size_t outside = 0;  // Of the code.
    size_t inside = 0;   // Of a function, where none starts.

    // A few are normal: linkers leave traces of discarded code, and assembly has odd sizes.
    bool TooManyOf(size_t count) const { return (outside + inside) * 20 > count; }
  };

  CodeOutline(std::vector<AddressRange> code, const std::vector<AddressRange>& functions)
      : code_(std::move(code)), functions_(functions) {
    for (const AddressRange& function : functions) starts_.push_back(function.start);
    std::ranges::sort(starts_);
  }

  // Judges the starts of a symbol file's functions. Any fit if the code is unknown.
  Misfits Judge(std::span<const uint64_t> starts) const {
    Misfits misfits;
    if (code_.ranges().empty()) return misfits;
    for (const uint64_t start : starts) {
      if (code_.Find(start) == nullptr) {
        ++misfits.outside;
      } else if (functions_.Find(start) != nullptr && !std::ranges::binary_search(starts_, start)) {
        ++misfits.inside;
      }
    }
    return misfits;
  }

 private:
  AddressSet code_;
  AddressSet functions_;
  std::vector<uint64_t> starts_;
};

inline constexpr char kMisfitWarning[] =
    "left out: its functions do not lie where the stored binary's do, so it is of another link";

}  // namespace telesym
