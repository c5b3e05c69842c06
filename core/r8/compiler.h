// Recognises the mapping.txt of R8 or ProGuard, and compiles it into the bytes that Mapping reads.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/bytes.h"
#include "core/base/module_id.h"

namespace telesym::r8 {

inline constexpr size_t kMaxMappingSize = size_t{1} << 30;
inline constexpr size_t kMaxWarnings = 20;

// Whether the first 4 KiB of `head` open a mapping. A short title may precede it.
bool LooksLikeMapping(Bytes head);

// The `r8:` alias from the "# pg_map_id:" comment before the first class. ProGuard writes none.
std::optional<ModuleId> ReadMapId(Bytes file);

// The `sha256:` ID of the text as R8 would save it: UTF-8 with LF, and with no byte-order mark,
// title, blank lines or trailing blanks.
ModuleId ContentId(Bytes file);

// Fails if CompileMapping would. It is quick for a file that starts and ends as a mapping does.
absl::Status CheckMapping(Bytes file);

struct CompiledMapping {
  std::string bytes;
  // Each starts with "line N: ". After kMaxWarnings of them, one more counts the rest.
  std::vector<std::string> warnings;
};

// Equal mappings give equal bytes, however the text was saved. It fails if the file is too large,
// has malformed lines and no class, or stops in mid-line without matching its "# pg_map_hash:". Any
// other mismatch is a warning, since some build tools edit mappings.
absl::StatusOr<CompiledMapping> CompileMapping(Bytes file);

}  // namespace telesym::r8
