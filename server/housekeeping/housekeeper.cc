#include "server/housekeeping/housekeeper.h"

#include <algorithm>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "server/catalog/upkeep.h"
#include "server/housekeeping/collector.h"
#include "server/housekeeping/survey.h"
#include "server/metrics/metrics.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

// A daemon asks this often whether a pass is due, so that restarts do not put one off for ever.
constexpr absl::Duration kCheckInterval = absl::Hours(1);
constexpr std::chrono::seconds kRetryDelay{30};

absl::Status RecordTenant(ObjectStore& store, const std::string& tenant, int converter_version) {
  RETURN_IF_ERROR(BeginRecordingUses(store, Keys(tenant)));
  return PutBytes(store, ConverterKey(tenant, converter_version), "");
}

}  // namespace

Housekeeper::Housekeeper(ObjectStore& store, HousekeepingOptions options, int converter_version)
    : store_(store),
      options_(std::move(options)),
      converter_version_(converter_version),
      quotas_(store, options_.quotas),
      writer_([this] { WriteUses(); }),
      collector_([this] { CollectRegularly(); }) {}

Housekeeper::~Housekeeper() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  noted_.notify_all();
  stopped_.notify_all();
}

void Housekeeper::Attach(Libraries::Hooks& hooks) {
  hooks.admit = [this](Library& library, const FileRecord& file) {
    return quotas_.Admit(library.tenant(), file);
  };
  hooks.used.emplace_back([this](Library& library, const ModuleId& build) {
    Note({library.tenant(), build});
    Note({library.tenant(), std::nullopt});
  });
  hooks.changed = [this](Library& library, const Catalog::Change& change) {
    quotas_.Count(library.tenant(), change);
    Note({library.tenant(), std::nullopt});
  };
}

void Housekeeper::Note(Use use) {
  std::string name = absl::StrCat(use.tenant, "/", use.build ? use.build->ToString() : "");
  const auto now = std::chrono::steady_clock::now();
  const std::lock_guard lock(mutex_);
  if (absl::FromChrono(now - recent_since_) >= kUseInterval && waiting_.empty()) {
    recent_.clear();
    recent_since_ = now;
  }
  if (!recent_.insert(std::move(name)).second) return;
  waiting_.push_back(std::move(use));
  noted_.notify_one();
}

void Housekeeper::WriteUses() {
  std::unique_lock lock(mutex_);
  while (true) {
    noted_.wait(lock, [&] { return stopping_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    Use use = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    const absl::Status status = use.build ? RecordUse(store_, Keys(use.tenant), *use.build)
                                          : RecordTenant(store_, use.tenant, converter_version_);
    if (!status.ok()) spdlog::warn("cannot record a use: {}", Printable(status.message()));
    lock.lock();
    if (status.ok()) continue;
    if (stopping_) return;
    // This may be the only use in months.
    waiting_.push_back(std::move(use));
    stopped_.wait_for(lock, kRetryDelay, [&] { return stopping_.load(); });
  }
}

void Housekeeper::CollectRegularly() {
  if (options_.interval == absl::InfiniteDuration()) return;
  absl::BitGen random;
  while (true) {
    const absl::Duration delay =
        std::min(options_.interval, kCheckInterval) * absl::Uniform(random, 0.5, 1.5);
    {
      std::unique_lock lock(mutex_);
      const auto stopping = [&] { return stopping_.load(); };
      if (stopped_.wait_for(lock, absl::ToChronoMilliseconds(delay), stopping)) return;
    }
    const absl::Status status = CollectIfDue();
    if (!status.ok() && !stopping_) spdlog::warn("{}", Printable(status.message()));
  }
}

// Replicas take turns through a stamp in the store. Two passes at once only waste work.
absl::Status Housekeeper::CollectIfDue() {
  // A later release may have migrated the store since this daemon started.
  RETURN_IF_ERROR(CheckStoreFormat(store_));
  const std::string folder = absl::StrCat(kHousekeepingFolder, "passes/");
  // A pass with no retention does not stand for one with it.
  const std::string stamp =
      folder + (options_.retain == absl::InfiniteDuration() ? "collect" : "retain");
  ASSIGN_OR_RETURN(const absl::Time now, StoreTime(store_));
  ASSIGN_OR_RETURN(const std::vector<ObjectInfo> stamps,
                   store_.List(folder, "", ObjectStore::kAll));
  for (const ObjectInfo& last : stamps) {
    if (last.key == stamp && absl::AbsDuration(now - last.modified) < options_.interval) {
      return absl::OkStatus();
    }
  }
  RETURN_IF_ERROR(PutBytes(store_, stamp, ""));
  const Pass pass = {.converter_version = converter_version_,
                     .report =
                         [](const std::string& line, bool notable) {
                           spdlog::log(notable ? spdlog::level::info : spdlog::level::debug,
                                       "housekeeping: {}", line);
                         },
                     .cancelled = [this] { return stopping_.load(); }};
  absl::Status status = Collect(store_, options_, pass);
  if (!absl::IsCancelled(status)) metrics::CountCollection(status.ok());
  // A pass that was cut short is due again. Damage would only stop the next one too.
  if (!status.ok() && !absl::IsDataLoss(status)) store_.Delete(stamp).IgnoreError();
  return status;
}

}  // namespace telesym
