// The fuzz targets. Each gives any bytes to a parser through the functions that the programs call,
// and aborts if the result breaks a promise.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "core/base/bytes.h"

#define FUZZ_CHECK(condition) telesym::fuzz::Check(condition, #condition, __FILE__, __LINE__)

namespace telesym {

class Index;

namespace fuzz {

// Returns whether the input was sound and held something, which is true of every seed.
using Target = bool (*)(Bytes input);

// Exits if there is none of this name.
Target FindTarget(absl::string_view name);

// uploads.cc
bool Build(Bytes input);
bool Dex(Bytes input);
bool Elf(Bytes input);
bool Gsym(Bytes input);
bool R8(Bytes input);
bool Zip(Bytes input);
// requests.cc
bool CrashReport(Bytes input);
bool Profile(Bytes input);
// indexes.cc
bool StoredIndex(Bytes input);

// Looks up both ends of each row and reads all that is found. Returns how many rows have frames.
// Unless the index may be forged, a lookup must give the row that a walk gives.
size_t ReadRows(const Index& index, bool may_be_forged);
// Returns whether the index has a mapping that changes `trace`.
bool Retrace(const Index& index, Bytes trace);

// An input may hold several files, with this between them. workshop.py has it too.
inline constexpr absl::string_view kSeparator = "\n<next file>\n";
// At least one. Each is in a block of its own size, where a sanitizer sees a read past its end.
std::vector<std::vector<uint8_t>> SplitFiles(Bytes input);

// Reads the text where a sanitizer sees it.
void Touch(absl::string_view text);

inline void Check(bool holds, const char* condition, const char* file, int line) {
  if (holds) return;
  std::fprintf(stderr, "%s:%d: broken promise: %s\n", file, line, condition);
  std::abort();
}

}  // namespace fuzz
}  // namespace telesym
