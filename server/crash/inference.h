// Finds the build of a module that has a name and no ID, from all of the crash's frames in it.
#pragma once

#include <optional>

#include "server/crash/module_frames.h"

namespace telesym::crash {

// Nothing if no stored build has the module's name.
std::optional<ModuleAnswer> Infer(const Crash& crash, const ModuleFrames& module, Builds& builds);

}  // namespace telesym::crash
