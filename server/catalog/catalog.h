// Which files make up each build, kept as a log of manifests in the object store.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/base/module_id.h"
#include "server/catalog/blobs.h"
#include "server/catalog/build_record.h"
#include "server/catalog/keys.h"
#include "server/store/object_store.h"

namespace telesym {

// One tenant's builds. It keeps nothing in memory, so any number of threads and daemons may share
// a store. A damaged manifest gives DATA_LOSS.
class Catalog {
 public:
  struct Change {
    BuildRecord before;
    BuildRecord after;
    bool mended = false;  // The file took the place of a copy that was not safe.
  };
  struct Logs {
    std::vector<EntryName> ends;      // The last entry of each.
    std::vector<std::string> strays;  // The keys among them that are no entries.
    bool more = false;
  };

  Catalog(ObjectStore& store, Keys keys) : store_(store), keys_(std::move(keys)) {}

  // The build whose own ID is `id`. It has no files if there is none.
  absl::StatusOr<BuildRecord> Read(const ModuleId& id) const;
  // The build that `id` names or is an alias of. NOT_FOUND if there is none, and
  // FAILED_PRECONDITION if there are several. A contributed build counts only if no other does.
  absl::StatusOr<BuildRecord> Find(const ModuleId& id) const;
  // The ID of the build that Find gives, or `id` if that build's own manifest is damaged.
  absl::StatusOr<ModuleId> OwnId(const ModuleId& id) const;
  // The builds that have ever had a file with this among its PointerKeys.
  absl::StatusOr<std::vector<ModuleId>> PossibleProviders(const std::string& key) const {
    return ReadPointers(keys_.ProviderFolder(key));
  }
  // The builds that have ever had a file with this among its NamesOf.
  absl::StatusOr<std::vector<ModuleId>> PossiblyNamed(const std::string& name) const {
    return ReadPointers(keys_.NameFolder(name));
  }
  // Up to `limit` builds that come after `after`. One with a damaged manifest has no files.
  absl::StatusOr<std::vector<BuildRecord>> List(const std::optional<ModuleId>& after,
                                                size_t limit) const;
  // Changes after any build that provides a split DWARF unit has.
  absl::StatusOr<std::string> UnitStamp() const;

  // Up to `limit` logs that come after `after`, those of deleted builds too.
  absl::StatusOr<Logs> ListLogs(const std::optional<ModuleId>& after, size_t limit) const;
  absl::StatusOr<uint64_t> LogLength(const ModuleId& id) const;
  absl::StatusOr<BuildRecord> ReadEntry(const ModuleId& id, uint64_t number) const;

  // Stores the bytes of `file` and sets its `blob`. The file is not present until it is added.
  absl::Status PutBlob(const File& contents, FileRecord& file) const;
  // DATA_LOSS if a live manifest names a blob that is gone, or the blob fails its SHA-256.
  absl::StatusOr<File> FetchBlob(const FileRecord& file) const;
  // The same with no digest taken, for a blob that has just been put.
  absl::StatusOr<File> FetchNewBlob(const FileRecord& file) const;
  // False if the blob is gone or damaged, or cannot be read.
  bool HasSoundBlob(const FileRecord& file, BlobCheck check) const;
  // Only for a blob that no live manifest names, or ever will.
  void DropBlob(const FileRecord& file) const;

  // Adds `file`, whose blob is stored, to the build `id`. It takes the place of a stored copy that
  // fails `check`. OK means that the build durably has the file, or has no use for it.
  //
  // ABORTED asks for a new blob and another call: this one is lost, or marked for collection. A
  // file with no blob only confirms a stored one, and keeps its build from expiring; it gets
  // ABORTED if there is no safe copy.
  //
  // Replacing and deleting also work on a build whose manifest is damaged.
  absl::StatusOr<Change> Add(const ModuleId& id, const FileRecord& file, bool replace,
                             BlobCheck check = BlobCheck::kDigest) const;
  absl::StatusOr<Change> Delete(const ModuleId& id, const Provenance& provenance) const;

 private:
  absl::StatusOr<std::vector<ModuleId>> ReadPointers(const std::string& folder) const;
  absl::StatusOr<BuildRecord> WithoutUnsafeCopy(BuildRecord build, const FileRecord& file,
                                                BlobCheck check) const;
  absl::Status RenewDependencies(const BuildRecord& dependant, const Provenance& provenance) const;
  absl::StatusOr<Change> Append(
      const ModuleId& id, Manifest::Action action, const Provenance& provenance,
      absl::FunctionRef<absl::StatusOr<BuildRecord>(const BuildRecord&)> edit) const;

  ObjectStore& store_;
  const Keys keys_;
};

}  // namespace telesym
