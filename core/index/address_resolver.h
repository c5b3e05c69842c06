// Turns addresses as callers send them into the virtual addresses that an index holds.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "core/base/address.h"
#include "core/base/architecture.h"

namespace telesym {

// The three kinds of address differ only in what is subtracted and whether segments apply.
class AddressResolver {
 public:
  // What Resolve gives for an address that is in no segment or mapping. No index holds it.
  static constexpr VirtualAddress kNowhere{~uint64_t{0}};

  struct Options {
    Architecture architecture = Architecture::kOther;
    bool return_addresses = false;
    // Addresses must lie in this window. Its start stands for `window_base`.
    AddressRange window = {0, ~uint64_t{0}};
    uint64_t window_base = 0;
    // If set, the window is of file offsets; otherwise of virtual addresses.
    std::optional<std::span<const Segment>> segments;
  };

  explicit AddressResolver(const Options& options)
      : options_(options),
        mask_(CodeAddressMask(options.architecture)),
        step_(options.return_addresses ? ReturnAddressStep(options.architecture) : 0) {}

  // How far Resolve moves an address back.
  uint64_t step() const { return step_; }

  VirtualAddress Resolve(uint64_t address) const {
    // Stepping comes first: the return address of a last call lies just past its segment.
    address = (address & mask_) - step_;
    if (!options_.window.Contains(address)) return kNowhere;
    address = address - options_.window.start + options_.window_base;
    if (!options_.segments) return VirtualAddress{address};
    return Translate(*options_.segments, FileOffset{address}).value_or(kNowhere);
  }

 private:
  Options options_;
  uint64_t mask_;
  uint64_t step_;
};

}  // namespace telesym
