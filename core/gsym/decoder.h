// Decodes the line table and the inlined calls of one function in a Gsym file.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/base/address.h"
#include "core/gsym/gsym_file.h"

namespace telesym::gsym {

// Names and files are numbered as in the Gsym file, and are within its tables.
struct Body {
  struct Line {
    uint64_t address;
    uint32_t file;
    uint32_t line;
  };
  struct Call {
    uint32_t caller;
    uint32_t name;
    uint32_t file;
    uint32_t line;
  };
  struct Stretch {
    AddressRange range;
    uint32_t call;  // The innermost.
  };

  std::vector<Line> lines;         // By address. Of several at one address, the last counts.
  std::vector<Call> calls;         // The first is the function itself; callers precede callees.
  std::vector<Stretch> stretches;  // By address; together they are the function's range.
};

// Nothing if either part is damaged: lines without their calls would go under the wrong names.
std::optional<Body> DecodeBody(const GsymFile& file, const Record& record, AddressRange range);

}  // namespace telesym::gsym
