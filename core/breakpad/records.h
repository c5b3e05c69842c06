// Feeds the index with the records of a Breakpad symbol file.
#pragma once

#include <string>
#include <vector>

#include "core/breakpad/header.h"
#include "core/index/builder.h"

namespace telesym::breakpad {

// Where its FUNC records start, but for discarded ones.
std::vector<uint64_t> FunctionStarts(Bytes file, const Header& header, uint64_t load_address);

// The file's addresses count from `load_address`. Returns sentences about the lines left out.
std::vector<std::string> AddRecords(Bytes file, const Header& header, uint64_t load_address,
                                    IndexBuilder& builder);

}  // namespace telesym::breakpad
