#include "core/base/address.h"

#include <algorithm>

namespace telesym {

AddressSet::AddressSet(std::vector<AddressRange> ranges, uint64_t max_gap) {
  std::ranges::sort(ranges, {}, &AddressRange::start);
  for (const AddressRange& range : ranges) {
    if (range.start >= range.end) continue;
    if (ranges_.empty() ||
        (range.start > ranges_.back().end && range.start - ranges_.back().end > max_gap)) {
      ranges_.push_back(range);
    } else {
      ranges_.back().end = std::max(ranges_.back().end, range.end);
    }
  }
}

const AddressRange* AddressSet::Find(uint64_t address) const {
  const auto range = std::ranges::upper_bound(ranges_, address, {}, &AddressRange::end);
  return range != ranges_.end() && range->Contains(address) ? &*range : nullptr;
}

bool AddressSet::Covers(AddressRange range) const {
  const AddressRange* holder = Find(range.start);
  return holder != nullptr && range.end <= holder->end;
}

}  // namespace telesym
