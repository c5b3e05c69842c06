// A crash as `telesym crash --json` prints it.
#pragma once

#include <string>

#include "telesym/v1/crash.pb.h"

namespace telesym::cli {

// As JsonLine, but fields that are 0, false or empty are left out.
std::string CrashJson(const v1::Crash& crash);

}  // namespace telesym::cli
