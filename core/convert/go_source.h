// The tables that the Go runtime keeps in an ELF file, as a second source beside the file itself.
#pragma once

#include "core/convert/source.h"

namespace telesym {

// Null unless `bytes` are an ELF file with Go code. Tables that cannot be read give a warning.
std::unique_ptr<Source> OpenGoTables(Bytes bytes);

}  // namespace telesym
