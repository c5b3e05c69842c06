// A crash as `telesym crash --json` prints it.
#pragma once

#include <string>

#include "telesym/v1/crash.pb.h"

namespace telesym::cli {

// One line, with the field names of crash.proto. As in the other commands, enums lose their
// prefixes and addresses are hex strings. Fields that are unset or false are left out.
std::string CrashJson(const v1::Crash& crash);

}  // namespace telesym::cli
