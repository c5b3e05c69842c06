// Gives an index the methods and lines of DEX files.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/dex/dex_file.h"
#include "core/index/builder.h"

namespace telesym::dex {

// Addresses are offsets in the uploaded file, of `file_size` bytes, that holds `files`. A function
// is a code item's instructions, so its dex pc is half the offset in it. Returns a sentence for
// each kind of damage.
std::vector<std::string> AddMethods(std::span<const DexFile> files, uint64_t file_size,
                                    IndexBuilder& builder);

}  // namespace telesym::dex
