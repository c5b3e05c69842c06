// The daemon's log, on standard error.
#pragma once

#include <string>

namespace telesym {

// `format` is "text", or "json" for one object a line with `time`, `level` and `message`.
void StartLog(const std::string& level, const std::string& format);

}  // namespace telesym
