#include "server/cache/library.h"

#include "absl/time/clock.h"
#include "core/base/status_macros.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

constexpr char kTenant[] = "default";
constexpr int kReadThreads = 8;

}  // namespace

Library::Library(ObjectStore& store, WorkerPool& workers, const Options& options)
    : store_(store),
      workers_(workers),
      keys_(kTenant),
      catalog_(store, keys_),
      indexer_(store, keys_, catalog_, workers, options.converter_version),
      cache_(
          options.cache_size,
          [this](const ModuleId& id, BuildCache::Done done) {
            reads_.Run([this, id, done = std::move(done)] { Load(id, done); });
          },
          absl::Now),
      conversions_(workers.size()),
      reads_(kReadThreads) {}

void Library::Load(const ModuleId& id, const BuildCache::Done& done) {
  spdlog::debug("reading the record of {}", id.ToString());
  absl::StatusOr<BuildRecord> build = catalog_.Find(id);
  if (!build.ok()) return done(build.status());
  if (const std::optional<BuildOrError> found = indexer_.Find(*build)) return done(*found);
  conversions_.Run([this, build = *std::move(build), done] {
    done(OpenUncached(build, [this] { return closing_.load(); }));
  });
}

BuildCache::Ticket Library::Reopen(const ModuleId& id) {
  BuildCache::Ticket ticket = cache_.Get(id);
  if (!ticket.build && ticket.load.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    return ticket;
  }
  cache_.Forget(id);
  return cache_.Get(id);
}

BuildOrError Library::OpenUncached(const BuildRecord& build, const Cancelled& cancelled) {
  if (std::optional<BuildOrError> found = indexer_.Find(build)) return *std::move(found);
  return indexer_.Make(build, cancelled);
}

absl::Status Library::TryIndexing(const BuildRecord& build, const FileRecord& file,
                                  const Cancelled& cancelled) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const OpenBuild> open, indexer_.Make(build, cancelled));
  for (const OpenBuild::LeftOut& left_out : open->left_out) {
    if (left_out.sha256 == file.sha256()) return left_out.cause;
  }
  return absl::OkStatus();
}

absl::StatusOr<Library::Added> Library::Add(const File& contents, FileRecord file,
                                            AddOptions options, const Cancelled& cancelled) {
  ASSIGN_OR_RETURN(*file.mutable_facts(), workers_.Inspect(contents, cancelled));
  ASSIGN_OR_RETURN(const ModuleId id, ModuleId::Parse(file.facts().id()));
  // Replacing does not depend on what is stored, which may be damaged.
  BuildRecord stored = {id, {}};
  if (!options.replace) {
    ASSIGN_OR_RETURN(stored, catalog_.Read(id));
    if (stored.Holds(file.sha256())) return Added{std::move(stored), true};
    RETURN_IF_ERROR(stored.With(file, false).status());
  }

  RETURN_IF_ERROR(catalog_.PutBlob(contents, file));
  stored.files.push_back(file);
  if (options.wait) {
    if (absl::Status indexed = TryIndexing(stored, file, cancelled); !indexed.ok()) {
      catalog_.DropBlob(file);
      return indexed;
    }
  }

  absl::StatusOr<Catalog::Change> change = catalog_.Add(id, file, options.replace);
  if (!change.ok()) {
    // After a fault of the store the manifest may be there all the same, and need its blob.
    if (absl::IsFailedPrecondition(change.status())) catalog_.DropBlob(file);
    return change.status();
  }
  if (change->after.files.back().blob() != file.blob()) catalog_.DropBlob(file);
  Forget(change->before);
  Forget(change->after);
  indexer_.DropOtherIndexes(change->after);
  if (!options.wait) Open(id);
  return Added{std::move(change->after), change->before.Holds(file.sha256())};
}

absl::StatusOr<ModuleId> Library::Delete(const ModuleId& id, const Provenance& provenance) {
  ModuleId own = id;
  // A build whose manifest is damaged can still be deleted, by its own ID.
  if (!absl::IsDataLoss(catalog_.Read(id).status())) {
    ASSIGN_OR_RETURN(const BuildRecord build, catalog_.Find(id));
    own = build.id;
  }
  ASSIGN_OR_RETURN(const Catalog::Change change, catalog_.Delete(own, provenance));
  Forget(change.before);
  indexer_.DropOtherIndexes(change.after);
  return own;
}

void Library::Forget(const BuildRecord& build) {
  cache_.Forget(build.id);
  for (const ModuleId& alias : build.Aliases()) cache_.Forget(alias);
}

}  // namespace telesym
