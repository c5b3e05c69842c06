// Feeds the functions of a Gsym file to an index.
#pragma once

#include <string>
#include <vector>

#include "core/gsym/gsym_file.h"
#include "core/index/builder.h"

namespace telesym::gsym {

// Where its functions with lines start. The others are symbols, which may have a Thumb bit.
std::vector<uint64_t> FunctionStarts(const GsymFile& file);

// Adds what is sound, and returns a sentence for each kind of damage. With `has_binary` unset, no
// other file tells the builder the architecture or where the code is, so both are estimated.
std::vector<std::string> AddFunctions(const GsymFile& file, bool has_binary, IndexBuilder& builder);

}  // namespace telesym::gsym
