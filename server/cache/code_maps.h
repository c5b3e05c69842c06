// Gets a build's code map: the one already open, the one in the store, or a new one from a worker.
// Few builds are ever voted on, so a map is no part of the index, and an upload pays nothing for
// it.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "server/cache/open_build.h"
#include "server/catalog/catalog.h"
#include "server/worker/worker_pool.h"

namespace telesym {

// Thread-safe. A map comes as an OpenBuild whose index holds only Attachment::kCode, and whose
// `code` describes the binary that it was made from. A build with no binary gives NOT_FOUND.
class CodeMaps {
 public:
  CodeMaps(ObjectStore& store, const Keys& keys, const Catalog& catalog, WorkerPool& workers,
           int converter_version)
      : store_(store),
        keys_(keys),
        catalog_(catalog),
        workers_(workers),
        converter_version_(converter_version) {}

  // Nothing if that would take a worker.
  std::optional<BuildOrError> Find(const BuildRecord& build);
  BuildOrError Make(const BuildRecord& build, const Cancelled& cancelled);

  // Deletes the maps that were stored for the build when it had another binary.
  void DropOthers(const BuildRecord& build);

 private:
  std::string KeyOf(const BuildRecord& build, const FileRecord& binary) const;
  BuildOrError Remember(const BuildRecord& build, const FileRecord& binary, Index index);

  ObjectStore& store_;
  const Keys& keys_;
  const Catalog& catalog_;
  WorkerPool& workers_;
  const int converter_version_;

  std::mutex mutex_;
  // By key, so that checking a map against the store does not open it again.
  absl::flat_hash_map<std::string, std::weak_ptr<const OpenBuild>> open_;
  size_t next_sweep_ = 0;
};

}  // namespace telesym
