#include "client/cli/file_id.h"

#include "core/base/file.h"
#include "core/base/mapped_memory.h"
#include "core/base/status_macros.h"
#include "core/convert/convert.h"

namespace telesym::cli {

absl::StatusOr<std::string> IdOfFile(const std::string& path) {
  ASSIGN_OR_RETURN(const File file, File::Open(path));
  ASSIGN_OR_RETURN(const MappedMemory memory, About(path, MappedMemory::OfFile(file)));
  ASSIGN_OR_RETURN(const FileFacts facts, About(path, Inspect(memory.bytes())));
  return facts.id();
}

}  // namespace telesym::cli
