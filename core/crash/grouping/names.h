// What the names and paths in a stack say about their frames.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace telesym::crash {

// A function's qualified name, without what differs among ABIs, compilers and demanglers: return
// type, parameters, template arguments, tags and the suffixes of clones.
std::string BareName(absl::string_view function);

// What follows the last slash.
absl::string_view FileName(absl::string_view path);

// Whether the file belongs to the operating system, and not to an app.
bool IsSystemPath(absl::string_view path);

// Whether the frame is one of ART's trampolines, or in its interpreter. `function` may be mangled.
bool IsRuntimeFrame(absl::string_view path, absl::string_view function);

}  // namespace telesym::crash
