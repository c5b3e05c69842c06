#include "server/catalog/generation.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/base/sha256.h"

namespace telesym {

BuildRecord AllFiles(const Inputs& inputs) {
  BuildRecord all = inputs.build;
  all.files.insert(all.files.end(), inputs.supplements.begin(), inputs.supplements.end());
  return all;
}

std::string GenerationOf(const BuildRecord& build, int converter_version) {
  std::vector<FileRecord> files = build.files;
  std::ranges::sort(files, {}, &FileRecord::sha256);
  std::string inputs = absl::StrCat(converter_version, " ", build.id.ToString());
  // The names count because an index's warnings quote them.
  for (const FileRecord& file : files) {
    absl::StrAppend(&inputs, " ", file.sha256(), " ", file.name().size(), " ", file.name());
    for (const std::string& key : file.facts().provides()) inputs += key;
    for (const Member& member : file.facts().members()) inputs += member.SerializeAsString();
  }
  return absl::BytesToHexString(Sha256::Of(AsBytes(inputs)).substr(0, 16));
}

std::vector<std::string> IndexKeysOf(const Keys& keys, const Inputs& inputs,
                                     int converter_version) {
  const ModuleId& id = inputs.build.id;
  std::vector<std::string> found = {
      keys.Index(id, GenerationOf(AllFiles(inputs), converter_version))};
  for (const FileRecord& file : inputs.build.files) {
    if (file.facts().code_segments().empty()) continue;
    found.push_back(keys.CodeMap(id, file.sha256(), converter_version));
  }
  return found;
}

}  // namespace telesym
