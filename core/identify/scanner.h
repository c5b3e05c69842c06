// Writes the code map of a binary. It parses an upload, so only the worker may use it.
#pragma once

#include "absl/status/status.h"
#include "core/base/bytes.h"
#include "core/base/file.h"

namespace telesym::identify {

// Writes to the empty file `out` an index that holds nothing but Attachment::kCode. A change to
// these bytes needs a new kConverterVersion.
absl::Status WriteCodeMap(Bytes elf_file, const File& out);

}  // namespace telesym::identify
