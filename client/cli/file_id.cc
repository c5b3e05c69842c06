#include "client/cli/file_id.h"

#include <filesystem>

#include "core/base/mapped_memory.h"
#include "core/base/module_id.h"
#include "core/base/status_macros.h"
#include "core/convert/convert.h"
#include "core/convert/facts.h"

namespace telesym::cli {
namespace {

absl::StatusOr<FileFacts> FactsOf(const File& file) {
  ASSIGN_OR_RETURN(const MappedMemory memory, MappedMemory::OfFile(file));
  return Inspect(memory.bytes());
}

}  // namespace

absl::StatusOr<std::string> IdOfFile(const File& file) {
  ASSIGN_OR_RETURN(const FileFacts facts, FactsOf(file));
  return facts.id();
}

absl::StatusOr<std::string> IdOfArgument(const std::string& word) {
  const absl::StatusOr<ModuleId> id = ModuleId::Parse(word);
  if (id.ok()) return id->ToString();
  std::error_code error;
  if (!std::filesystem::exists(word, error)) {
    return absl::InvalidArgumentError(
        absl::StrCat(word, ": there is no such file, and ", id.status().message()));
  }
  ASSIGN_OR_RETURN(const File file, File::Open(word));
  return About(word, IdOfFile(file));
}

bool IsMappingFile(const File& file) {
  const absl::StatusOr<FileFacts> facts = FactsOf(file);
  return facts.ok() && IsR8Mapping(*facts);
}

}  // namespace telesym::cli
