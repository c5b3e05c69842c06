#include "server/housekeeping/quotas.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "core/base/status_macros.h"
#include "server/catalog/upkeep.h"

namespace telesym {
namespace {

// A measurement stands for this many times as long as it took, so a small store is counted almost
// exactly and a large one is seldom listed.
constexpr int kLifetimeFactor = 50;
constexpr std::chrono::steady_clock::duration kMaxLifetime = std::chrono::minutes(10);

}  // namespace

absl::StatusOr<Quotas::Use> Quotas::UseSince(const std::string& tenant, Clock::time_point since) {
  std::unique_lock lock(mutex_);
  Account& account = accounts_[tenant];
  if (account.use.measured >= since) return account.use;
  lock.unlock();
  const std::lock_guard measuring(account.measuring);
  lock.lock();
  if (account.use.measured >= since) return account.use;
  lock.unlock();

  Use use = {.measured = Clock::now()};
  RETURN_IF_ERROR(ForEachObject(store_, Keys(tenant).Under("blobs/"), [&](const ObjectInfo& blob) {
    const bool contributed = absl::EndsWith(blob.key, kContributedSuffix);
    (contributed ? use.contributed : use.uploaded) += blob.size;
    return absl::OkStatus();
  }));
  use.cost = Clock::now() - use.measured;
  lock.lock();
  return account.use = use;
}

absl::Status Quotas::Admit(const std::string& tenant, const FileRecord& file) {
  auto limit = limits_.find(tenant);
  if (limit == limits_.end()) limit = limits_.find("");
  if (limit == limits_.end()) return absl::OkStatus();
  const uint64_t quota = limit->second;
  const bool contributed = file.provenance().contributed();
  const auto counted = [&](const Use& use) {
    return use.uploaded + (contributed ? use.contributed : 0);
  };
  const auto fits = [&](const Use& use) {
    return file.size() <= quota && counted(use) <= quota - file.size();
  };

  const Clock::time_point now = Clock::now();
  ASSIGN_OR_RETURN(Use use, UseSince(tenant, Clock::time_point::min() + Clock::duration(1)));
  ASSIGN_OR_RETURN(use, UseSince(tenant, now - std::min(kLifetimeFactor * use.cost, kMaxLifetime)));
  if (!fits(use) && !contributed) {
    // Room may have been made through another daemon, and a refusal fails somebody's release.
    ASSIGN_OR_RETURN(use, UseSince(tenant, now));
  }
  if (fits(use)) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrFormat(
      "tenant %s uses %d bytes of its quota of %d, which leaves no room for %d more; delete "
      "builds, or raise telesymd's --quota",
      tenant, counted(use), quota, file.size()));
}

void Quotas::Count(const std::string& tenant, const Catalog::Change& change) {
  const std::lock_guard lock(mutex_);
  const auto account = accounts_.find(tenant);
  if (account == accounts_.end()) return;
  const auto total = [&use = account->second.use](const FileRecord& file) -> uint64_t& {
    return file.provenance().contributed() ? use.contributed : use.uploaded;
  };
  for (const FileRecord& file : change.after.files) total(file) += file.size();
  for (const FileRecord& file : change.before.files) {
    total(file) -= std::min(total(file), file.size());
  }
}

}  // namespace telesym
