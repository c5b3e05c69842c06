#include "client/cli/file_id.h"

#include "core/base/mapped_memory.h"
#include "core/base/status_macros.h"
#include "core/convert/convert.h"

namespace telesym::cli {

absl::StatusOr<std::string> IdOfFile(const File& file) {
  ASSIGN_OR_RETURN(const MappedMemory memory, MappedMemory::OfFile(file));
  ASSIGN_OR_RETURN(const FileFacts facts, Inspect(memory.bytes()));
  return facts.id();
}

}  // namespace telesym::cli
