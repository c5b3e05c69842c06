// Gives addresses to the code of a kernel module, which is linked only when it is loaded.
#pragma once

#include <span>

#include "absl/status/status.h"
#include "core/elf/elf_file.h"

namespace telesym::elf {

// Sets the range of each executable section. .text is at 0, and those that the kernel is sure to
// put at a fixed distance after it are at that distance. The rest are out of the way, from
// 0x40000000 on. Only section headers count, so a module and its debug file agree.
absl::Status PlaceModuleCode(std::span<Section> sections);

// Whether the file only reserves the section, and the loader decides its size.
bool IsSizedByLoader(const Section& section);

}  // namespace telesym::elf
