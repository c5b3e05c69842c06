// An APK as a source: it has no symbols of its own, only members that do.
#pragma once

#include "core/convert/source.h"

namespace telesym {

// Whether a whole file is a ZIP with AndroidManifest.xml or classes.dex at its root or, if its
// directory is lost, starts as an APK does. Android loads a jar of DEX files as it does an APK.
bool IsApk(Bytes bytes);
absl::StatusOr<std::unique_ptr<Source>> OpenApk(Bytes bytes);

}  // namespace telesym
