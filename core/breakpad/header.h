// The MODULE and INFO records that open a Breakpad symbol file.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "core/base/architecture.h"
#include "core/base/module_id.h"

namespace telesym::breakpad {

struct Header {
  std::optional<Architecture> architecture;
  // The GNU build ID, from INFO CODE_ID.
  std::optional<ModuleId> code_id;
  // The MODULE record's, which is the BreakpadSpelling of the build ID.
  std::optional<ModuleId> module_id;
  // The number of the MODULE record's line.
  uint64_t line = 0;
};

// Whether text opens with a MODULE record, for any system. A short title may precede it.
bool HasModuleRecord(Bytes head);

absl::StatusOr<Header> ReadHeader(Bytes file);

}  // namespace telesym::breakpad
