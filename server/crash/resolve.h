// Finds the build and the reading for a module's frames: by their ID, else among the builds that
// the request names, else by inference.
#pragma once

#include "server/crash/module_frames.h"

namespace telesym::crash {

ModuleAnswer Resolve(const Crash& crash, const ModuleFrames& module, Builds& builds);

}  // namespace telesym::crash
