// Takes an uploaded file into the catalog: reads it in workers, takes it apart, and commits it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/cache/indexer.h"
#include "server/catalog/catalog.h"
#include "server/worker/worker_pool.h"

namespace telesym {

// Thread-safe.
class Intake {
 public:
  struct Options {
    std::optional<ModuleId> id;  // For a file that carries none.
    bool replace = false;
    // Index each build first, and refuse the file if that fails.
    bool wait = true;
    // For a mapping: aliases from MappingTiedTo.
    std::vector<ModuleId> ties = {};
  };

  struct Added {
    // The file's own build, then those of its members.
    std::vector<BuildRecord> builds;
    bool already_stored = false;
    // For each build's ID: its index if that was opened on the way, else null.
    std::map<std::string, std::shared_ptr<const OpenBuild>> indexes = {};
  };

  // Told of each change once it is durable, with the build's inputs if they are at hand.
  using OnChange = std::function<void(const Catalog::Change&, const std::optional<Inputs>&)>;

  Intake(ObjectStore& store, const Catalog& catalog, WorkerPool& workers, Indexer& indexer,
         OnChange on_change)
      : store_(store),
        catalog_(catalog),
        workers_(workers),
        indexer_(indexer),
        on_change_(std::move(on_change)) {}

  // `file` has the name, digest, size and provenance of `contents`. A file that is refused changes
  // nothing, except that a container's members stay. A member that is refused fails nothing else:
  // the container's facts say why.
  absl::StatusOr<Added> Add(const File& contents, FileRecord file, const Options& options,
                            const Cancelled& cancelled) const;

 private:
  struct Committed {
    Catalog::Change change;
    std::shared_ptr<const OpenBuild> index;  // Of the build after the change; may be null.
  };

  static Added WithOwn(Added members, Committed own, const FileRecord& file);
  absl::StatusOr<File> Derive(const File& contents, std::optional<int> member, FileRecord& file,
                              const Options& options, const Cancelled& cancelled) const;
  absl::StatusOr<Committed> AddMember(const File& contents, FileRecord& container, int number,
                                      const Options& options, const Cancelled& cancelled) const;
  absl::StatusOr<Committed> CommitMapping(const File& contents, FileRecord file,
                                          const Options& options, const Cancelled& cancelled) const;
  absl::StatusOr<Committed> Commit(const File& contents, FileRecord file, const Options& options,
                                   const Cancelled& cancelled) const;
  BuildOrError TryIndexing(const Inputs& inputs, const FileRecord& file,
                           const Cancelled& cancelled) const;

  ObjectStore& store_;
  const Catalog& catalog_;
  WorkerPool& workers_;
  Indexer& indexer_;
  const OnChange on_change_;
};

}  // namespace telesym
