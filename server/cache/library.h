// One tenant's builds, as the API sees them: the catalog, the indexes and the cache, kept in step.
#pragma once

#include <atomic>
#include <string>

#include "server/cache/build_cache.h"
#include "server/cache/code_maps.h"
#include "server/cache/executor.h"
#include "server/cache/indexer.h"
#include "server/cache/intake.h"
#include "server/cache/name_cache.h"
#include "server/cache/wanted_builds.h"
#include "server/catalog/catalog.h"
#include "server/catalog/upload_spool.h"
#include "server/worker/worker_pool.h"

namespace telesym {

// Thread-safe. The store and the workers must outlive it.
class Library {
 public:
  struct Options {
    uint64_t cache_size = uint64_t{2} << 30;
    uint64_t max_upload_size = uint64_t{16} << 30;
    int converter_version = 0;
  };

  Library(ObjectStore& store, WorkerPool& workers, const Options& options);
  ~Library() { closing_ = true; }

  const Catalog& catalog() const { return catalog_; }
  const Intake& intake() const { return intake_; }
  WantedBuilds& wanted() { return wanted_; }
  uint64_t max_upload_size() const { return max_upload_size_; }

  // Never waits: a build that is not open is loaded in the background.
  BuildCache::Ticket Open(const ModuleId& id) { return cache_.Get(id); }
  // As Open, but never gives an answer that the cache already had.
  BuildCache::Ticket Reopen(const ModuleId& id);
  // These two give the index of exactly these files, and leave the cache alone. The first gives
  // nothing where the second would convert.
  std::optional<BuildOrError> OpenIfIndexed(const BuildRecord& build);
  BuildOrError OpenUncached(const BuildRecord& build, const Cancelled& cancelled);

  // As Open, for the code map of the build whose own ID is `id`. It is made when first asked for.
  BuildCache::Ticket OpenCodeMap(const ModuleId& id);
  // Never waits. `name` is as ModuleName gives it.
  NameCache::Ticket FindByName(const std::string& name) { return names_.Get(name); }

  absl::StatusOr<uint64_t> SavedUploadSize(const std::string& sha256) const {
    return UploadSpool::SavedSize(store_, keys_, sha256);
  }
  absl::StatusOr<UploadSpool> BeginUpload(const FileRecord& file, uint64_t offset) const {
    return UploadSpool::Begin(store_, keys_, file.sha256(), file.size(), offset);
  }

  // Returns the build's own ID.
  absl::StatusOr<ModuleId> Delete(const ModuleId& id, const Provenance& provenance);

 private:
  void Load(const ModuleId& id, const BuildCache::Done& done);
  void LoadCodeMap(const ModuleId& id, const BuildCache::Done& done);
  void CatchUp(const Catalog::Change& change);

  ObjectStore& store_;
  const uint64_t max_upload_size_;
  const Keys keys_;
  const Catalog catalog_;
  Indexer indexer_;
  CodeMaps code_maps_;
  const Intake intake_;
  BuildCache cache_;
  NameCache names_;
  WantedBuilds wanted_;
  std::atomic<bool> closing_ = false;
  // Two queues, so that opening a stored index never waits behind a conversion. Reads start
  // conversions, so they are the first to be destroyed.
  Executor conversions_;
  Executor reads_;
};

}  // namespace telesym
