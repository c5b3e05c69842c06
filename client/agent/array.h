// Growth for the library's heap arrays.

#ifndef CLIENT_AGENT_ARRAY_H_
#define CLIENT_AGENT_ARRAY_H_

#include <stdint.h>
#include <stdlib.h>

// Returns `items`, perhaps moved, with room for `needed` items, where `needed` is not 0. Returns
// NULL when out of memory, and then `items` is still the caller's to free.
static inline void* telesym_reserve(void* items, size_t* capacity, size_t needed,
                                    size_t item_size) {
  if (needed <= *capacity) return items;
  if (needed > SIZE_MAX / 2 / item_size) return NULL;
  size_t larger = needed < 8 ? 16 : needed * 2;
  void* moved = realloc(items, larger * item_size);
  if (moved != NULL) *capacity = larger;
  return moved;
}

#endif  // CLIENT_AGENT_ARRAY_H_
