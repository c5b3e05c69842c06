#include "server/cache/intake.h"

#include <algorithm>
#include <set>

#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "core/convert/conflict.h"
#include "core/convert/facts.h"

namespace telesym {
namespace {

constexpr size_t kMaxTies = 256;
constexpr int kMaxBlobAttempts = 5;
// The indexes of members are held outside the cache, so that the response need not open them again.
constexpr uint64_t kMaxHeldSize = 64 << 20;

void CollectAliases(const BuildRecord& build, std::set<std::string>& aliases) {
  for (const FileRecord& file : build.files) {
    if (!IsR8Mapping(file.facts())) continue;
    aliases.insert(file.facts().aliases().begin(), file.facts().aliases().end());
  }
}

}  // namespace

Intake::Added Intake::WithOwn(Added members, Committed own, const FileRecord& file) {
  members.already_stored = own.change.before.Holds(file.sha256()) && !own.change.mended;
  members.indexes[own.change.after.id.ToString()] = std::move(own.index);
  members.builds.insert(members.builds.begin(), std::move(own.change.after));
  return members;
}

absl::StatusOr<Intake::Added> Intake::Add(const File& contents, FileRecord file,
                                          const Options& options,
                                          const Cancelled& cancelled) const {
  ASSIGN_OR_RETURN(*file.mutable_facts(), workers_.Inspect(contents, options.id, cancelled));
  if (IsR8Mapping(file.facts())) {
    ASSIGN_OR_RETURN(Committed own, CommitMapping(contents, file, options, cancelled));
    return WithOwn({}, std::move(own), file);
  }
  if (!options.ties.empty()) {
    return absl::InvalidArgumentError("it is not a mapping, so it cannot be tied to an APK");
  }
  std::optional<File> rewritten;
  if (file.facts().needs_rewriting()) {
    ASSIGN_OR_RETURN(rewritten, Derive(contents, std::nullopt, file, options, cancelled));
  }

  Added members;
  uint64_t held = 0;
  for (int i = 0; i < file.facts().members_size(); ++i) {
    if (!file.facts().members(i).error().empty()) continue;
    absl::StatusOr<Committed> member = AddMember(contents, file, i, options, cancelled);
    if (IsLasting(member.status())) {
      file.mutable_facts()->mutable_members(i)->set_error(ValidUtf8(member.status().message()));
      continue;
    }
    RETURN_IF_ERROR(member.status());
    auto& [change, index] = *member;
    if (index) held += index->index.size();
    // A later member may be a supplement that this one needs.
    if (index && (held > kMaxHeldSize || !index->needs.empty())) index = nullptr;
    const ModuleId id = change.after.id;
    members.indexes[id.ToString()] = std::move(index);
    std::erase_if(members.builds, [&](const BuildRecord& earlier) { return earlier.id == id; });
    members.builds.push_back(std::move(change.after));
  }

  ASSIGN_OR_RETURN(Committed own,
                   Commit(rewritten ? *rewritten : contents, file, options, cancelled));
  return WithOwn(std::move(members), std::move(own), file);
}

// Has a worker write a member of `contents` or its rewritten form, and describes that in `file`.
absl::StatusOr<File> Intake::Derive(const File& contents, std::optional<int> member,
                                    FileRecord& file, const Options& options,
                                    const Cancelled& cancelled) const {
  ASSIGN_OR_RETURN(File derived, store_.CreateScratch());
  RETURN_IF_ERROR(workers_.Derive(contents, member, derived, cancelled));
  RETURN_IF_ERROR(SetDigest(derived, file, cancelled));
  ASSIGN_OR_RETURN(*file.mutable_facts(), workers_.Inspect(derived, options.id, cancelled));
  if (file.facts().needs_rewriting() || !file.facts().members().empty()) {
    return absl::InvalidArgumentError("a file of this format must be uploaded by itself");
  }
  return derived;
}

absl::StatusOr<Intake::Committed> Intake::AddMember(const File& contents, FileRecord& container,
                                                    int number, const Options& options,
                                                    const Cancelled& cancelled) const {
  Member& member = *container.mutable_facts()->mutable_members(number);
  FileRecord file;
  file.set_name(ValidUtf8(absl::StrCat(container.name(), "!/", member.name())));
  *file.mutable_provenance() = container.provenance();
  Options own = {.id = std::nullopt, .replace = false, .wait = options.wait};
  ASSIGN_OR_RETURN(const File derived, Derive(contents, member.entry(), file, own, cancelled));
  // Only the sizes that the first worker gave were checked against the limits.
  if (file.size() != member.size()) return absl::InternalError("it is not of its listed size");
  member.set_sha256(file.sha256());
  *member.mutable_facts() = CodeFacts(file.facts());
  const auto commit = IsR8Mapping(file.facts()) ? &Intake::CommitMapping : &Intake::Commit;
  absl::StatusOr<Committed> committed = (this->*commit)(derived, file, own, cancelled);
  // Replacing a library's build for no reason would drop its debug files.
  if (!absl::IsFailedPrecondition(committed.status()) || !options.replace) return committed;
  own.replace = true;
  return Commit(derived, file, own, cancelled);
}

// The earlier ties count towards the limit, and must outlast a stored copy that is damaged.
absl::StatusOr<Intake::Committed> Intake::CommitMapping(const File& contents, FileRecord file,
                                                        const Options& options,
                                                        const Cancelled& cancelled) const {
  ASSIGN_OR_RETURN(const ModuleId id, ModuleId::Parse(file.facts().id()));
  std::set<std::string> aliases(file.facts().aliases().begin(), file.facts().aliases().end());
  const size_t own = aliases.size();
  const absl::StatusOr<BuildRecord> stored = catalog_.Read(id);
  if (absl::IsUnavailable(stored.status())) return stored.status();
  if (stored.ok()) CollectAliases(*stored, aliases);
  const size_t earlier = aliases.size();
  for (const ModuleId& tie : options.ties) aliases.insert(tie.ToString());
  if (aliases.size() > std::max(earlier, own + kMaxTies)) {
    return absl::ResourceExhaustedError(
        absl::StrCat("it would be tied to more APKs than the limit of ", kMaxTies));
  }
  file.mutable_facts()->mutable_aliases()->Assign(aliases.begin(), aliases.end());
  return Commit(contents, std::move(file), options, cancelled);
}

absl::StatusOr<Intake::Committed> Intake::Commit(const File& contents, FileRecord file,
                                                 const Options& options,
                                                 const Cancelled& cancelled) const {
  ASSIGN_OR_RETURN(const ModuleId id, ModuleId::Parse(file.facts().id()));
  // Replacing does not depend on what is stored, which may be damaged.
  BuildRecord stored = {id, {}};
  if (!options.replace) {
    ASSIGN_OR_RETURN(stored, catalog_.Read(id));
    if (stored.HasNoUseFor(file)) {
      absl::StatusOr<Catalog::Change> kept = catalog_.Add(id, file, false);
      if (kept.ok()) return Committed{*std::move(kept), nullptr};
      if (!absl::IsAborted(kept.status())) return kept.status();
      // The build has just gone, or its copy of the file is lost or damaged.
      ASSIGN_OR_RETURN(stored, catalog_.Read(id));
      std::erase_if(stored.files, [&](const FileRecord& f) { return f.sha256() == file.sha256(); });
    }
    RETURN_IF_ERROR(stored.With(file, false).status());
  }

  std::optional<Inputs> inputs;
  std::shared_ptr<const OpenBuild> index;
  const auto make_index = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(inputs, GatherInputs(catalog_, *stored.With(file, false)));
    ASSIGN_OR_RETURN(index, TryIndexing(*inputs, file, cancelled));
    return absl::OkStatus();
  };
  // ABORTED if collection took the blob, or may.
  const auto store = [&]() -> absl::StatusOr<Catalog::Change> {
    RETURN_IF_ERROR(catalog_.PutBlob(contents, file));
    const absl::Status indexed = options.wait ? make_index() : absl::OkStatus();
    if (indexed.ok()) return catalog_.Add(id, file, options.replace);
    const bool lost = absl::IsUnavailable(indexed) && !catalog_.FetchNewBlob(file).ok();
    catalog_.DropBlob(file);
    return lost ? absl::AbortedError(indexed.message()) : indexed;
  };
  absl::StatusOr<Catalog::Change> change = store();
  // An upload that outlasts a collector's grace stores its bytes again, under a new name.
  for (int attempt = 1; absl::IsAborted(change.status()); ++attempt) {
    if (attempt == kMaxBlobAttempts) {
      return absl::UnavailableError("the store keeps losing its bytes; raise --collect-grace");
    }
    change = store();
  }
  if (!change.ok()) {
    // After a fault of the store the manifest may be there all the same, and need its blob.
    if (absl::IsFailedPrecondition(change.status())) catalog_.DropBlob(file);
    return change.status();
  }
  if (change->after.files.back().blob() != file.blob()) catalog_.DropBlob(file);
  // Another upload may have come in between, and a replaced file may have been a supplement.
  if (inputs && (inputs->build.Blobs() != change->after.Blobs() ||
                 (options.replace && !inputs->supplements.empty()))) {
    inputs.reset();
    index.reset();
  }
  on_change_(*change, inputs);
  return Committed{*std::move(change), std::move(index)};
}

BuildOrError Intake::TryIndexing(const Inputs& inputs, const FileRecord& file,
                                 const Cancelled& cancelled) const {
  ASSIGN_OR_RETURN(std::shared_ptr<const OpenBuild> open,
                   indexer_.Make(inputs, cancelled, file.blob()));
  for (const OpenBuild::LeftOut& left_out : open->left_out) {
    if (left_out.sha256 == file.sha256()) return left_out.cause;
  }
  return open;
}

}  // namespace telesym
