#include "server/cache/library.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "server/access/priority.h"
#include "server/cache/libraries.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

absl::StatusOr<bool> HasUploadNamed(const Catalog& catalog, const std::string& name) {
  ASSIGN_OR_RETURN(const std::vector<ModuleId> ids, catalog.PossiblyNamed(name));
  const auto named = [&](const FileRecord& f) { return std::ranges::count(NamesOf(f), name) != 0; };
  for (const ModuleId& id : ids) {
    const absl::StatusOr<BuildRecord> build = catalog.Read(id);
    if (absl::IsUnavailable(build.status())) return build.status();
    if (build.ok() && !build->IsContributed() && std::ranges::any_of(build->files, named))
      return true;
  }
  return false;
}

}  // namespace

Library::Library(Libraries& all, std::string tenant, Library* shared)
    : all_(all),
      tenant_(std::move(tenant)),
      shared_(shared),
      keys_(tenant_),
      catalog_(all.store_, keys_),
      units_(catalog_),
      indexer_(all.store_, keys_, catalog_, all.workers_, all.options_.converter_version),
      code_maps_(all.store_, keys_, catalog_, all.workers_, all.options_.converter_version),
      intake_(all.store_, catalog_, all.workers_, indexer_,
              std::bind_front(&Library::CatchUp, this)),
      names_(
          [this](const std::string& name, NameCache::Done done) {
            all_.reads_.Run([this, name, done = std::move(done)] { done(LoadNamed(name)); });
          },
          absl::Now) {}

std::string Library::KeyOf(const ModuleId& id) const {
  return absl::StrCat(tenant_, "/", id.ToString());
}

std::string Library::CodeMapKeyOf(const ModuleId& id) const {
  return absl::StrCat(tenant_, "/code/", id.ToString());
}

absl::StatusOr<Library::Found> Library::Find(const ModuleId& id) {
  const auto use = [&](Library* holder, BuildRecord build) {
    holder->NoteUse(build.id);
    return Found{holder, std::move(build)};
  };
  absl::StatusOr<BuildRecord> own = catalog_.Find(id);
  if (shared_ != nullptr && (own.ok() ? own->IsContributed() : absl::IsNotFound(own.status()))) {
    absl::StatusOr<BuildRecord> shared = shared_->catalog_.Find(id);
    if (shared.ok() && !(own.ok() && shared->IsContributed()))
      return use(shared_, *std::move(shared));
    if (!own.ok() || absl::IsUnavailable(shared.status())) return shared.status();
  }
  RETURN_IF_ERROR(own.status());
  return use(this, *std::move(own));
}

BuildCache::Ticket Library::Open(const ModuleId& id) {
  return all_.cache_.Get(KeyOf(id), [&](BuildCache::Done done) {
    all_.reads_.Run([this, id, done = std::move(done)] { Load(id, done, /*may_fetch=*/true); });
  });
}

void Library::Load(const ModuleId& id, const BuildCache::Done& done, bool may_fetch) {
  spdlog::debug("reading the record of {}", id.ToString());
  const Libraries::Hooks& hooks = all_.hooks_;
  const absl::StatusOr<Found> found = Find(id);
  if (absl::IsNotFound(found.status()) && may_fetch && hooks.fetch) {
    return hooks.fetch(*this, id, found.status(), [this, id, done](const absl::Status& fetched) {
      fetched.ok() ? Load(id, done, /*may_fetch=*/false) : done(fetched);
    });
  }
  if (!found.ok()) return done(found.status());
  const std::optional<BuildOrError> open = found->holder->OpenIfIndexed(found->build);
  if (open) {
    done(*open);
  } else {
    all_.conversions_.Run([this, id, done] {
      GiveWayToLookups();
      // Uploads may have come while this waited its turn.
      const absl::StatusOr<Found> now = Find(id);
      const auto closing = [this] { return all_.closing_.load(); };
      done(now.ok() ? now->holder->OpenUncached(now->build, closing) : now.status());
    });
  }
}

BuildCache::Ticket Library::OpenCodeMap(const ModuleId& id) {
  return all_.cache_.Get(CodeMapKeyOf(id), [&](BuildCache::Done done) {
    all_.reads_.Run([this, id, done = std::move(done)] { LoadCodeMap(id, done); });
  });
}

void Library::LoadCodeMap(const ModuleId& id, const BuildCache::Done& done) {
  absl::StatusOr<Found> found = Find(id);
  if (!found.ok()) return done(found.status());
  if (const auto open = found->holder->code_maps_.Find(found->build)) return done(*open);
  all_.conversions_.Run([this, found = *std::move(found), done] {
    GiveWayToLookups();
    done(found.holder->code_maps_.Make(found.build, [this] { return all_.closing_.load(); }));
  });
}

absl::StatusOr<NamedBuilds> Library::LoadNamed(const std::string& name) const {
  spdlog::debug("reading the builds named {}", Printable(name));
  ASSIGN_OR_RETURN(NamedBuilds named, FindNamed(catalog_, name));
  if (shared_ == nullptr) return named;
  ASSIGN_OR_RETURN(const NamedBuilds shared, FindNamed(shared_->catalog_, name));
  if (shared.complete && shared.builds.empty()) return named;
  // One side's contributions give way to the other's uploads, as they do within a tenant.
  ASSIGN_OR_RETURN(const bool own_uploads, HasUploadNamed(catalog_, name));
  ASSIGN_OR_RETURN(const bool shared_uploads, HasUploadNamed(shared_->catalog_, name));
  if (own_uploads != shared_uploads) return own_uploads ? named : shared;
  named.complete &= shared.complete;
  for (const auto& build : shared.builds) {
    const auto same = [&](const auto& own) { return own.id == build.id; };
    if (std::ranges::none_of(named.builds, same)) named.builds.push_back(build);
  }
  return named;
}

BuildCache::Ticket Library::Reopen(const ModuleId& id) {
  BuildCache::Ticket ticket = Open(id);
  if (!ticket.build && ticket.load.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    return ticket;
  }
  all_.cache_.Forget(KeyOf(id));
  return Open(id);
}

void Library::NoteUse(const ModuleId& build) {
  for (const auto& used : all_.hooks_.used) used(*this, build);
}

absl::Status Library::Admit(const FileRecord& file) {
  return all_.hooks_.admit ? all_.hooks_.admit(*this, file) : absl::OkStatus();
}

absl::StatusOr<uint64_t> Library::SavedUploadSize(const std::string& sha256) const {
  return UploadSpool::SavedSize(all_.store_, keys_, sha256);
}

absl::StatusOr<UploadSpool> Library::BeginUpload(const FileRecord& file, uint64_t offset) {
  if (file.size() > all_.options_.max_upload_size) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("its %d bytes pass the limit of %d; raise telesymd's --max-upload-size",
                        file.size(), all_.options_.max_upload_size));
  }
  RETURN_IF_ERROR(Admit(file));
  return UploadSpool::Begin(all_.store_, keys_, file.sha256(), file.size(), offset);
}

std::optional<BuildOrError> Library::OpenIfIndexed(const BuildRecord& build) {
  ASSIGN_OR_RETURN(const Inputs inputs, GatherInputs(catalog_, build, &units_));
  return indexer_.Find(inputs);
}

BuildOrError Library::OpenUncached(const BuildRecord& build, const Cancelled& cancelled) {
  ASSIGN_OR_RETURN(const Inputs inputs, GatherInputs(catalog_, build));
  if (std::optional<BuildOrError> found = indexer_.Find(inputs)) return *std::move(found);
  return indexer_.Make(inputs, cancelled);
}

absl::StatusOr<ModuleId> Library::Delete(const ModuleId& id, const Provenance& provenance) {
  ASSIGN_OR_RETURN(ModuleId own, catalog_.OwnId(id));
  const absl::StatusOr<BuildRecord> before = catalog_.Read(own);
  if (absl::IsUnavailable(before.status())) return before.status();
  absl::StatusOr<Catalog::Change> change = catalog_.Delete(own, provenance);
  // Deleting is how a full disk gets room, but it takes a write. The index makes room for that.
  if (absl::IsUnavailable(change.status()) &&
      DeleteFolder(all_.store_, keys_.IndexFolder(own)).ok()) {
    change = catalog_.Delete(own, provenance);
    // The first call may have failed after it had written its entry.
    if (change.ok() && change->before.files.empty() && before.ok()) change->before = *before;
  }
  RETURN_IF_ERROR(change.status());
  CatchUp(*change, std::nullopt);
  return own;
}

void Library::CatchUp(const Catalog::Change& change, const std::optional<Inputs>& inputs) {
  for (Library* library : all_.All()) {
    if (library == this || library->shared_ == this) library->Forget(change);
  }
  if (!change.before.files.empty()) code_maps_.DropOthers(change.after);
  if (inputs) {
    indexer_.DropOtherIndexes(*inputs);
  } else if (const auto gathered = GatherInputs(catalog_, change.after); gathered.ok()) {
    indexer_.DropOtherIndexes(*gathered);
  }
  if (all_.hooks_.changed) all_.hooks_.changed(*this, change);
}

void Library::Forget(const Catalog::Change& change) {
  BuildCache& cache = all_.cache_;
  std::vector<std::string> keys;
  for (const BuildRecord* build : {&change.before, &change.after}) {
    cache.Forget(KeyOf(build->id));
    cache.Forget(CodeMapKeyOf(build->id));
    for (const ModuleId& alias : build->Aliases()) cache.Forget(KeyOf(alias));
    for (const FileRecord& file : build->files) {
      for (const std::string& name : NamesOf(file)) names_.Forget(name);
      keys.insert(keys.end(), file.facts().provides().begin(), file.facts().provides().end());
    }
  }
  if (!keys.empty()) {
    cache.ForgetIf(tenant_ + "/", [&](const OpenBuild& build) {
      return !build.needs.empty() && std::ranges::any_of(keys, [&](const std::string& key) {
        return std::ranges::binary_search(build.needs, key);
      });
    });
  }
  // A damaged record does not say what the build's names were.
  if (change.before.files.empty() && change.after.files.empty()) names_.ForgetAll();
}

}  // namespace telesym
