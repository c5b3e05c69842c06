// Where a build's code lies in the shipped file.
#pragma once

#include <optional>
#include <vector>

#include "core/base/address.h"
#include "core/elf/elf_file.h"

namespace telesym::elf {

// The executable segments of a file that has its code. A module's are made from its sections.
std::vector<Segment> CodeSegments(const ElfFile& file);

// The same for the binary that a debug-only file was cut from, or none where that would be a guess.
std::vector<Segment> InferCodeSegments(const ElfFile& debug_file);

// The address of the lowest load segment, if there is one.
std::optional<uint64_t> LoadAddress(const ElfFile& file);

bool IsKernel(const ElfFile& file);

}  // namespace telesym::elf
