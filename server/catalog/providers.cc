#include "server/catalog/providers.h"

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "core/base/status_macros.h"
#include "server/store/parallel.h"

namespace telesym {
namespace {

constexpr absl::Duration kMaxAge = absl::Minutes(10);
constexpr uint64_t kMaxSize = 32 << 20;
constexpr uint64_t kKeySize = 128;

}  // namespace

bool IsUnitKey(absl::string_view key) { return absl::StartsWith(key, "dwo:"); }

absl::StatusOr<const BuildRecord*> Providers::Read(const ModuleId& id) {
  const std::string name = id.ToString();
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = by_id_.find(name); found != by_id_.end()) return found->second.get();
  }
  absl::StatusOr<BuildRecord> build = catalog_.Read(id);
  if (absl::IsDataLoss(build.status())) build = BuildRecord{id, {}};
  RETURN_IF_ERROR(build.status());
  const std::lock_guard lock(mutex_);
  std::unique_ptr<const BuildRecord>& kept = by_id_[name];
  if (!kept) {
    for (const FileRecord& file : build->files) size_ += file.SpaceUsedLong();
    kept = std::make_unique<const BuildRecord>(*std::move(build));
  }
  return kept.get();
}

absl::StatusOr<std::vector<const BuildRecord*>> Providers::Of(const std::string& key) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = by_key_.find(key); found != by_key_.end()) return found->second;
  }
  ASSIGN_OR_RETURN(const std::vector<ModuleId> ids, catalog_.PossibleProviders(key));
  std::vector<const BuildRecord*> builds;
  for (const ModuleId& id : ids) {
    ASSIGN_OR_RETURN(builds.emplace_back(), Read(id));
  }
  const std::lock_guard lock(mutex_);
  size_ += kKeySize;
  return by_key_.try_emplace(key, std::move(builds)).first->second;
}

absl::Status Providers::Prefetch(std::vector<std::string> keys) {
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(keys, [&](const std::string& key) { return by_key_.contains(key); });
  }
  return InParallel(keys.size(), [&](size_t i) { return Of(keys[i]).status(); });
}

uint64_t Providers::size() {
  const std::lock_guard lock(mutex_);
  return size_;
}

absl::StatusOr<std::shared_ptr<Providers>> UnitCache::Current() {
  ASSIGN_OR_RETURN(std::string stamp, catalog_.UnitStamp());
  const absl::Time now = absl::Now();
  const std::lock_guard lock(mutex_);
  if (absl::AbsDuration(now - made_) > kMaxAge || stamp != stamp_ ||
      providers_->size() > kMaxSize) {
    providers_ = std::make_shared<Providers>(catalog_);
    stamp_ = std::move(stamp);
    made_ = now;
  }
  return providers_;
}

}  // namespace telesym
