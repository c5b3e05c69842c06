// One tenant's builds, as the API sees them: the catalog, the indexes and the cache, kept in step.
#pragma once

#include <string>

#include "server/cache/build_cache.h"
#include "server/cache/code_maps.h"
#include "server/cache/indexer.h"
#include "server/cache/intake.h"
#include "server/cache/name_cache.h"
#include "server/cache/wanted_builds.h"
#include "server/catalog/catalog.h"
#include "server/catalog/upload_spool.h"

namespace telesym {

class Libraries;

// Thread-safe. Lookups also see the shared tenant's builds, where this one has none of its own.
class Library {
 public:
  struct Found {
    Library* holder;  // This library, or the shared one.
    BuildRecord build;
  };

  // `shared` may be null.
  Library(Libraries& all, std::string tenant, Library* shared);

  const std::string& tenant() const { return tenant_; }
  const Libraries& all() const { return all_; }
  // These two have only the tenant's own builds.
  const Catalog& catalog() const { return catalog_; }
  const Intake& intake() const { return intake_; }
  WantedBuilds& wanted() { return wanted_; }

  // As Catalog::Find, with the shared builds.
  absl::StatusOr<Found> Find(const ModuleId& id);

  // Never waits: a build that is not open is loaded in the background.
  BuildCache::Ticket Open(const ModuleId& id);
  // As Open, but never gives an answer that the cache already had.
  BuildCache::Ticket Reopen(const ModuleId& id);
  // These two give the index of exactly these files, which are the tenant's own, and leave the
  // cache alone. The first gives nothing where the second would convert.
  std::optional<BuildOrError> OpenIfIndexed(const BuildRecord& build);
  BuildOrError OpenUncached(const BuildRecord& build, const Cancelled& cancelled);

  // As Open, for the code map of the build whose own ID is `id`. It is made when first asked for.
  BuildCache::Ticket OpenCodeMap(const ModuleId& id);
  // Never waits. `name` is as ModuleName gives it.
  NameCache::Ticket FindByName(const std::string& name) { return names_.Get(name); }

  // These two call the hooks of the same meaning.
  void NoteUse(const ModuleId& build);
  absl::Status Admit(const FileRecord& file);

  absl::StatusOr<uint64_t> SavedUploadSize(const std::string& sha256) const;
  // RESOURCE_EXHAUSTED if the file is too large, or the tenant has no room for it.
  absl::StatusOr<UploadSpool> BeginUpload(const FileRecord& file, uint64_t offset);

  // Returns the build's own ID.
  absl::StatusOr<ModuleId> Delete(const ModuleId& id, const Provenance& provenance);

 private:
  std::string KeyOf(const ModuleId& id) const;
  std::string CodeMapKeyOf(const ModuleId& id) const;
  void Load(const ModuleId& id, const BuildCache::Done& done, bool may_fetch);
  void LoadCodeMap(const ModuleId& id, const BuildCache::Done& done);
  absl::StatusOr<NamedBuilds> LoadNamed(const std::string& name) const;
  void CatchUp(const Catalog::Change& change, const std::optional<Inputs>& inputs);
  void Forget(const Catalog::Change& change);

  Libraries& all_;
  const std::string tenant_;
  Library* const shared_;
  const Keys keys_;
  const Catalog catalog_;
  UnitCache units_;
  Indexer indexer_;
  CodeMaps code_maps_;
  const Intake intake_;
  NameCache names_;
  WantedBuilds wanted_;
};

}  // namespace telesym
