#include "client/agent/regions.h"

#include "client/agent/array.h"

static size_t count_below(const telesym_regions* regions, uint64_t address) {
  if (regions->count == 0) return 0;
  const telesym_region* nearest = telesym_regions_nearest(regions, address);
  return (size_t)(nearest - regions->items) + (nearest->first <= address ? 1 : 0);
}

telesym_error telesym_regions_add(telesym_regions* regions, uint64_t address,
                                  telesym_region region) {
  size_t at = count_below(regions, address);
  telesym_region* items =
      telesym_reserve(regions->items, &regions->capacity, regions->count + 1, sizeof *items);
  if (items == NULL) return TELESYM_ERROR_OUT_OF_MEMORY;
  regions->items = items;
  if (at > 0 && region.first <= items[at - 1].last) region.first = items[at - 1].last + 1;
  if (at < regions->count && region.last >= items[at].first) region.last = items[at].first - 1;
  memmove(items + at + 1, items + at, (regions->count - at) * sizeof *items);
  items[at] = region;
  ++regions->count;
  return TELESYM_OK;
}

telesym_error telesym_regions_gap_start(const telesym_regions* regions, telesym_maps* maps,
                                        uint64_t* address) {
  size_t below = count_below(regions, *address);
  uint64_t low = below > 0 ? regions->items[below - 1].last + 1 : 0;
  uint64_t high = *address;
  // Bisects. Every other probe is at the low end, which is often the answer.
  for (bool halve = false; low < high; halve = !halve) {
    uint64_t probe = halve ? low + (high - low) / 2 : low;
    telesym_mapping next;
    telesym_error error = telesym_maps_next(maps, probe, &next);
    if (error != TELESYM_OK) return error;
    if (next.start >= high) {
      high = probe;
    } else {
      low = next.end;
    }
  }
  *address = high;
  return TELESYM_OK;
}
