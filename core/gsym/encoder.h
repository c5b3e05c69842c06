// Encodes the record of one function in a Gsym file.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"

namespace telesym::gsym {

// Names and files are numbered as in the Gsym file, and offsets count from the function's start.
struct FunctionRecord {
  struct Line {
    uint32_t offset;
    uint32_t file;
    uint32_t line;
  };
  struct Range {
    uint32_t start;
    uint32_t end;
  };
  struct Call {
    uint32_t name = 0;
    uint32_t file = 0;
    uint32_t line = 0;
    absl::InlinedVector<Range, 2> ranges;      // Sorted, and within the caller's.
    absl::InlinedVector<uint32_t, 4> callees;  // Positions in `calls`.
  };

  uint32_t size = 0;
  std::vector<Line> lines;
  std::vector<Call> calls;  // The first is the function itself. At most kMaxInlineDepth deep.
};

// Appends the low `size` bytes of `value`, little-endian.
void AppendFixed(uint64_t value, size_t size, std::string& out);
void AppendRecord(const FunctionRecord& function, std::string& out);

}  // namespace telesym::gsym
