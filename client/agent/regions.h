// The parts of an address space that one batch has met, so that each is asked about only once.

#ifndef CLIENT_AGENT_REGIONS_H_
#define CLIENT_AGENT_REGIONS_H_

#include "client/agent/maps.h"

// A mapping, or the gap between two.
typedef struct {
  uint64_t first;
  // Inclusive, since the last gap runs to the top of the address space.
  uint64_t last;
  // Added to an address, modulo 2^64, this gives its file offset.
  uint64_t to_offset;
  // An index into the batch's sources.
  uint32_t source;
} telesym_region;

// Sorted, with no overlaps. All zeros is the empty set; free `items` when done.
typedef struct {
  telesym_region* items;
  size_t count;
  size_t capacity;
} telesym_regions;

// The last region that starts at or below `address`, else the first. The set must not be empty.
static inline const telesym_region* telesym_regions_nearest(const telesym_regions* regions,
                                                            uint64_t address) {
  // This shape compiles to a conditional move; addresses in random order defeat a branch.
  const telesym_region* base = regions->items;
  for (size_t count = regions->count; count > 1; count -= count / 2) {
    const telesym_region* middle = base + count / 2;
    base = middle->first <= address ? middle : base;
  }
  return base;
}

// NULL if no region holds `address`.
static inline const telesym_region* telesym_regions_find(const telesym_regions* regions,
                                                         uint64_t address) {
  if (regions->count == 0) return NULL;
  const telesym_region* region = telesym_regions_nearest(regions, address);
  return address - region->first <= region->last - region->first ? region : NULL;
}

// Adds `region`, which holds `address`; no region in the set may. If the mappings have changed and
// it overlaps its neighbours, it is trimmed.
telesym_error telesym_regions_add(telesym_regions* regions, uint64_t address,
                                  telesym_region region);

// Moves `*address`, which is unmapped and in no region, down to the start of its gap. The kernel
// only looks upwards, so otherwise descending addresses would cost a query each.
telesym_error telesym_regions_gap_start(const telesym_regions* regions, telesym_maps* maps,
                                        uint64_t* address);

#endif  // CLIENT_AGENT_REGIONS_H_
