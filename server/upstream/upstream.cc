#include "server/upstream/upstream.h"

#include <algorithm>
#include <atomic>

#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "server/upstream/build_fetch.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

constexpr int kThreads = 4;
// For each tenant that asks, with those under way.
constexpr size_t kMaxJobs = 1024;
// Jobs that nobody waits for are left for later once there are this many of any kind.
constexpr size_t kMaxJobsForReview = 64;
// How soon a build that a fault left incomplete may be tried again.
constexpr absl::Duration kRetryAfter = absl::Seconds(10);
// The most that elfutils takes. A longer one may draw a 5xx, which would pass for a fault.
constexpr size_t kMaxIdSize = 64;

bool CanBeAskedFor(const ModuleId& id) {
  return id.kind() == ModuleId::Kind::kGnu && id.value().size() <= kMaxIdSize;
}

std::string KeyOf(const Library& library, const ModuleId& id) {
  return absl::StrCat(library.tenant(), "/", id.ToString());
}

absl::Status Stopping() { return absl::UnavailableError("the daemon is stopping; ask again"); }

// What a lookup is told: the result of a fetch, as one of OK, UNAVAILABLE and NOT_FOUND.
absl::Status ForLookup(const absl::Status& fetched, const absl::Status& not_found) {
  if (absl::IsCancelled(fetched)) return Stopping();
  if (!IsLasting(fetched)) return fetched;
  if (fetched.message().empty()) return not_found;
  return absl::NotFoundError(absl::StrCat(not_found.message(), " (", fetched.message(), ")"));
}

}  // namespace

// Runs one job at a time for each build, however many lookups wait for it. So a request that comes
// back to this daemon through a loop of servers starts nothing new.
class Upstream::Queue {
 public:
  using Done = std::function<void(absl::Status)>;

  Queue(BuildFetcher fetcher, absl::Duration miss_lifetime)
      : fetcher_(std::move(fetcher)), miss_lifetime_(miss_lifetime) {}

  void Fetch(Library& library, const ModuleId& id, const Done& done) {
    if (const std::optional<absl::Status> answer = Join(library, id, done)) done(*answer);
  }

  // Now and then, sees whether a build in use was fetched only in part, and fetches the rest.
  void Review(Library& library, const ModuleId& id) {
    const std::string key = KeyOf(library, id);
    const std::lock_guard lock(mutex_);
    if (stopped_ || jobs_.size() >= kMaxJobsForReview || recent_.Get(key)) return;
    if (jobs_.try_emplace(key).second) Schedule(library, id);
  }

  void Stop() {
    std::unique_lock lock(mutex_);
    stopped_ = true;
    const Jobs jobs = std::exchange(jobs_, {});
    lock.unlock();
    for (const auto& [key, waiters] : jobs) {
      for (const Done& done : waiters) done(Stopping());
    }
  }

  // Only after Stop.
  void EndThreads() { threads_.reset(); }

 private:
  using Jobs = absl::flat_hash_map<std::string, std::vector<Done>>;

  // Returns the answer, or nothing if a job will call `done`.
  std::optional<absl::Status> Join(Library& library, const ModuleId& id, const Done& done) {
    const std::string key = KeyOf(library, id);
    const std::lock_guard lock(mutex_);
    if (stopped_) return Stopping();
    if (!jobs_.contains(key)) {
      if (auto refusal = recent_.Get(key); refusal && !refusal->ok()) return refusal;
      if (auto known = fetcher_.Recall(id)) return known;
      if (counts_[Account::Current()] >= kMaxJobs) {
        return absl::UnavailableError("too many builds are being fetched from upstream; ask again");
      }
      Schedule(library, id);
    }
    jobs_[key].push_back(done);
    return std::nullopt;
  }

  void Schedule(Library& library, const ModuleId& id) {
    ++counts_[Account::Current()];
    threads_->Run([this, &library, id] { Run(library, id); });
  }

  void Run(Library& library, const ModuleId& id) {
    if (stopped_) return;
    const absl::StatusOr<BuildFetcher::Outcome> outcome =
        fetcher_.Fetch(library, id, [this] { return stopped_.load(); });
    absl::Status status = outcome.status();
    const std::string key = KeyOf(library, id);
    std::unique_lock lock(mutex_);
    if (outcome.ok()) {
      const bool settled = *outcome == BuildFetcher::Outcome::kSettled;
      recent_.Put(key, status, settled ? miss_lifetime_ : std::min(miss_lifetime_, kRetryAfter));
    } else if (IsLasting(status) && !absl::IsNotFound(status)) {
      status = About("cannot store the fetched files", status);
      spdlog::warn("{}: {}", id.ToString(), Printable(status.message()));
      recent_.Put(key, status, miss_lifetime_);
    }
    --counts_[Account::Current()];
    const Jobs::node_type job = jobs_.extract(key);
    lock.unlock();
    if (job.empty()) return;
    for (const Done& done : job.mapped()) done(status);
  }

  const BuildFetcher fetcher_;
  const absl::Duration miss_lifetime_;
  std::atomic<bool> stopped_ = false;
  std::mutex mutex_;
  Jobs jobs_;
  absl::flat_hash_map<Account*, size_t> counts_;
  // OK for a build that needs no review yet, or why the library refused it.
  RecentResults<absl::Status> recent_;
  std::unique_ptr<Executor> threads_ = std::make_unique<Executor>(kThreads);
};

absl::StatusOr<std::unique_ptr<Upstream>> Upstream::Start(Libraries& libraries, WorkerPool& workers,
                                                          const Options& options) {
  if (options.urls.empty()) return std::unique_ptr<Upstream>(new Upstream(nullptr));
  if (options.timeout <= absl::ZeroDuration() || options.max_size == 0) {
    return absl::InvalidArgumentError("--upstream-timeout and --upstream-max-size cannot be 0");
  }
  BuildFetcher::Servers servers;
  for (const std::string& url : options.urls) {
    ASSIGN_OR_RETURN(auto server, About(absl::StrCat("--upstream number ", servers.size() + 1),
                                        UpstreamServer::Create(url, options)));
    spdlog::info("unknown builds are fetched from {}", Printable(server->origin()));
    servers.push_back(std::move(server));
  }
  const auto queue = std::make_shared<Queue>(BuildFetcher(libraries, workers, std::move(servers)),
                                             options.miss_lifetime);

  Libraries::Hooks& hooks = libraries.hooks();
  hooks.fetch = [queue, &libraries](Library& asker, const ModuleId& id,
                                    const absl::Status& not_found, const Queue::Done& done) {
    if (!CanBeAskedFor(id)) return done(not_found);
    const std::string& shared = libraries.options().shared_tenant;
    queue->Fetch(shared.empty() ? asker : libraries.Of(shared), id,
                 [not_found, done](const absl::Status& got) { done(ForLookup(got, not_found)); });
  };
  hooks.used.emplace_back([queue](Library& library, const ModuleId& id) {
    if (CanBeAskedFor(id)) queue->Review(library, id);
  });
  return std::unique_ptr<Upstream>(new Upstream(queue));
}

Upstream::~Upstream() {
  Stop();
  if (queue_) queue_->EndThreads();
}

void Upstream::Stop() {
  if (queue_) queue_->Stop();
}

}  // namespace telesym
