#include "server/cache/library.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

constexpr char kTenant[] = "default";
constexpr int kReadThreads = 8;

std::string CodeMapKey(const ModuleId& id) { return "code of " + id.ToString(); }

}  // namespace

Library::Library(ObjectStore& store, WorkerPool& workers, const Options& options)
    : store_(store),
      max_upload_size_(options.max_upload_size),
      keys_(kTenant),
      catalog_(store, keys_),
      indexer_(store, keys_, catalog_, workers, options.converter_version),
      code_maps_(store, keys_, catalog_, workers, options.converter_version),
      intake_(store, catalog_, workers, indexer_,
              [this](const Catalog::Change& change) { CatchUp(change); }),
      cache_(
          options.cache_size,
          [this](const ModuleId& id, BuildCache::Done done) {
            reads_.Run([this, id, done = std::move(done)] { Load(id, done); });
          },
          absl::Now),
      names_(
          [this](const std::string& name, NameCache::Done done) {
            reads_.Run([this, name, done = std::move(done)] {
              spdlog::debug("reading the builds named {}", Printable(name));
              done(FindNamed(catalog_, name));
            });
          },
          absl::Now),
      conversions_(workers.size()),
      reads_(kReadThreads) {}

void Library::Load(const ModuleId& id, const BuildCache::Done& done) {
  spdlog::debug("reading the record of {}", id.ToString());
  absl::StatusOr<BuildRecord> build = catalog_.Find(id);
  if (!build.ok()) return done(build.status());
  if (const std::optional<BuildOrError> found = OpenIfIndexed(*build)) return done(*found);
  conversions_.Run([this, id, done] {
    // Uploads may have come while this waited its turn.
    const absl::StatusOr<BuildRecord> now = catalog_.Find(id);
    done(now.ok() ? OpenUncached(*now, [this] { return closing_.load(); }) : now.status());
  });
}

BuildCache::Ticket Library::OpenCodeMap(const ModuleId& id) {
  return cache_.Get(CodeMapKey(id), [&](BuildCache::Done done) {
    reads_.Run([this, id, done = std::move(done)] { LoadCodeMap(id, done); });
  });
}

void Library::LoadCodeMap(const ModuleId& id, const BuildCache::Done& done) {
  absl::StatusOr<BuildRecord> build = catalog_.Read(id);
  if (!build.ok()) return done(build.status());
  if (const std::optional<BuildOrError> found = code_maps_.Find(*build)) return done(*found);
  conversions_.Run([this, build = *std::move(build), done] {
    done(code_maps_.Make(build, [this] { return closing_.load(); }));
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

std::optional<BuildOrError> Library::OpenIfIndexed(const BuildRecord& build) {
  ASSIGN_OR_RETURN(const Inputs inputs, GatherInputs(catalog_, build));
  return indexer_.Find(inputs);
}

BuildOrError Library::OpenUncached(const BuildRecord& build, const Cancelled& cancelled) {
  ASSIGN_OR_RETURN(const Inputs inputs, GatherInputs(catalog_, build));
  if (std::optional<BuildOrError> found = indexer_.Find(inputs)) return *std::move(found);
  return indexer_.Make(inputs, cancelled);
}

absl::StatusOr<ModuleId> Library::Delete(const ModuleId& id, const Provenance& provenance) {
  ModuleId own = id;
  // A build whose manifest is damaged can still be deleted, by its own ID.
  if (!absl::IsDataLoss(catalog_.Read(id).status())) {
    ASSIGN_OR_RETURN(const BuildRecord build, catalog_.Find(id));
    own = build.id;
  }
  ASSIGN_OR_RETURN(const Catalog::Change change, catalog_.Delete(own, provenance));
  CatchUp(change);
  return own;
}

void Library::CatchUp(const Catalog::Change& change) {
  std::vector<std::string> keys;
  for (const BuildRecord* build : {&change.before, &change.after}) {
    cache_.Forget(build->id);
    cache_.Forget(CodeMapKey(build->id));
    for (const ModuleId& alias : build->Aliases()) cache_.Forget(alias);
    for (const FileRecord& file : build->files) {
      for (const std::string& name : NamesOf(file)) names_.Forget(name);
      keys.insert(keys.end(), file.facts().provides().begin(), file.facts().provides().end());
    }
  }
  if (!keys.empty()) {
    cache_.ForgetIf([&](const OpenBuild& build) {
      return !build.needs.empty() && std::ranges::any_of(keys, [&](const std::string& key) {
        return std::ranges::binary_search(build.needs, key);
      });
    });
  }
  // A damaged record does not say what the build's names were.
  if (change.before.files.empty() && change.after.files.empty()) names_.ForgetAll();
  if (!change.before.files.empty()) code_maps_.DropOthers(change.after);
  if (const auto inputs = GatherInputs(catalog_, change.after); inputs.ok()) {
    indexer_.DropOtherIndexes(*inputs);
  }
}

}  // namespace telesym
