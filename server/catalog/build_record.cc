#include "server/catalog/build_record.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/base/sha256.h"
#include "core/convert/conflict.h"
#include "core/convert/facts.h"

namespace telesym {
namespace {

// A mapping's aliases include its ties to APKs, which other uploads may have made meanwhile.
FileRecord WithStoredTies(FileRecord file, const BuildRecord& build) {
  const auto stored = std::ranges::find(build.files, file.sha256(), &FileRecord::sha256);
  if (stored == build.files.end() || !IsR8Mapping(file.facts())) return file;
  std::set<std::string> aliases(file.facts().aliases().begin(), file.facts().aliases().end());
  aliases.insert(stored->facts().aliases().begin(), stored->facts().aliases().end());
  file.mutable_facts()->mutable_aliases()->Assign(aliases.begin(), aliases.end());
  return file;
}

}  // namespace

std::vector<ModuleId> BuildRecord::Aliases() const {
  std::vector<std::string> texts;
  for (const FileRecord& file : files) {
    texts.push_back("sha256:" + file.sha256());
    texts.insert(texts.end(), file.facts().aliases().begin(), file.facts().aliases().end());
  }
  std::ranges::sort(texts);
  std::vector<ModuleId> aliases;
  for (const std::string& text : texts) {
    const absl::StatusOr<ModuleId> alias = ModuleId::Parse(text);
    if (alias.ok() && *alias != id && std::ranges::count(aliases, *alias) == 0)
      aliases.push_back(*alias);
  }
  return aliases;
}

std::vector<std::string> BuildRecord::Blobs() const {
  std::vector<std::string> blobs;
  blobs.reserve(files.size());
  for (const FileRecord& file : files) blobs.push_back(file.blob());
  return blobs;
}

bool BuildRecord::Holds(absl::string_view sha256) const {
  return std::ranges::any_of(files, [&](const FileRecord& f) { return f.sha256() == sha256; });
}

bool BuildRecord::HasNoUseFor(const FileRecord& file) const {
  if (files.empty()) return false;
  if (IsContributed() != file.provenance().contributed()) return !IsContributed();
  const auto stored = std::ranges::find(files, file.sha256(), &FileRecord::sha256);
  return stored != files.end() &&
         stored->facts().SerializeAsString() == file.facts().SerializeAsString();
}

absl::StatusOr<BuildRecord> BuildRecord::With(const FileRecord& sent, bool replace) const {
  const FileRecord file = WithStoredTies(sent, *this);
  if (replace || (IsContributed() && !file.provenance().contributed()))
    return BuildRecord{id, {file}};
  if (HasNoUseFor(file)) return *this;
  BuildRecord grown = *this;
  std::erase_if(grown.files, [&](const FileRecord& f) { return f.sha256() == file.sha256(); });
  for (const FileRecord& stored : grown.files) {
    if (const std::optional<std::string> conflict = FindConflict(file.facts(), stored.facts())) {
      return absl::FailedPreconditionError(absl::StrFormat(
          "it has the same ID, %s, as the stored file %s, but %s; link with a unique build ID, or "
          "upload with --replace to drop the stored build",
          id.ToString(), stored.name(), *conflict));
    }
  }
  if (grown.files.size() >= kMaxFiles) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("build %s has reached the limit of %d files; upload with --replace",
                        id.ToString(), kMaxFiles));
  }
  grown.files.push_back(file);
  return grown;
}

std::string Seal(const BuildRecord& build, Manifest::Action action, const Provenance& provenance) {
  Manifest manifest;
  manifest.set_id(build.id.ToString());
  manifest.set_action(action);
  *manifest.mutable_provenance() = provenance;
  manifest.mutable_files()->Assign(build.files.begin(), build.files.end());
  SealedManifest sealed;
  sealed.set_manifest(manifest.SerializeAsString());
  sealed.set_sha256(Sha256::Of(AsBytes(sealed.manifest())));
  return sealed.SerializeAsString();
}

absl::StatusOr<BuildRecord> Unseal(const ModuleId& id, const std::string& bytes) {
  SealedManifest sealed;
  Manifest manifest;
  if (!sealed.ParseFromString(bytes) || sealed.sha256() != Sha256::Of(AsBytes(sealed.manifest())) ||
      !manifest.ParseFromString(sealed.manifest()) || manifest.id() != id.ToString()) {
    return absl::DataLossError(absl::StrCat("the store's record of build ", id.ToString(),
                                            " is damaged; upload its files again, the first with "
                                            "--replace"));
  }
  return BuildRecord{id, {manifest.files().begin(), manifest.files().end()}};
}

}  // namespace telesym
