// The .vdex files of Android 9 and later, in which ART keeps its copy of an app's DEX files.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/dex/dex_file.h"

namespace telesym::dex {

inline constexpr absl::string_view kVdexMagic = "vdex";

struct Vdex {
  std::vector<DexFile> files;
  // A sentence for each that is compact or damaged.
  std::vector<std::string> warnings;
};

// Whether the header of a vdex says that it has no DEX files, as it does when ART maps the APK.
bool HasNoDexSection(Bytes head);

// It checks no checksums: ART rewrites instructions in place, and leaves those as they were.
absl::StatusOr<Vdex> ReadVdex(Bytes file);

}  // namespace telesym::dex
