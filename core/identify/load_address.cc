#include "core/identify/load_address.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace telesym::identify {
namespace {

constexpr size_t kMaxBiases = 4;

// Loading keeps an address's place in its page, so each page of the code has one spot to try.
void CountHits(const CodeMap& code, uint64_t reading, absl::flat_hash_map<uint64_t, int>& hits) {
  for (const code_format::Range& range : code.ranges()) {
    for (uint64_t into = (reading - range.start) % kPageSize; into < range.size;
         into += kPageSize) {
      if (code.EndsCall(range.position + into)) ++hits[reading - (range.start + into)];
    }
  }
}

}  // namespace

Placements FindPlacements(const CodeMap& code, const Terms& terms) {
  const AddressRange extent = {code.ranges().front().start,
                               code.ranges().back().start + code.ranges().back().size};
  const uint64_t pages = code.size() / kPageSize + 1;
  Placements placements;
  absl::flat_hash_map<uint64_t, int> hits;
  std::vector<uint64_t> addresses;  // Sorted, as the sites are.
  for (size_t i = 0; i < terms.ballot.sites.size(); ++i) {
    const Site& site = terms.ballot.sites[i];
    if (site.role == Role::kExact || (!terms.taken.empty() && terms.taken[i])) continue;
    // Addresses that lie close together try much the same biases.
    const uint64_t gap =
        addresses.empty() ? pages : site.address / kPageSize - addresses.back() / kPageSize;
    placements.tried += std::min(gap, pages);
    addresses.push_back(site.address);
    for (const uint64_t reading : site.Readings(code.architecture()))
      CountHits(code, reading, hits);
  }

  // Among another module's many addresses some will hit, so those that miss count against.
  std::vector<std::pair<int64_t, uint64_t>> ranked;
  ranked.reserve(hits.size());
  for (const auto& [bias, count] : hits) {
    const int64_t inside = std::ranges::upper_bound(addresses, extent.end + bias) -
                           std::ranges::upper_bound(addresses, extent.start + bias);
    const int64_t misses = std::max<int64_t>(inside - count, 0);
    ranked.emplace_back(misses - count, bias);
  }
  const size_t kept = std::min(ranked.size(), kMaxBiases);
  std::ranges::partial_sort(ranked, ranked.begin() + static_cast<ptrdiff_t>(kept));
  for (size_t i = 0; i < kept; ++i) placements.biases.push_back(ranked[i].second);
  return placements;
}

}  // namespace telesym::identify
