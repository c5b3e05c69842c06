// Every tenant's library, and what they share: the store, the workers, the cache and its threads.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "server/access/executor.h"
#include "server/cache/library.h"
#include "server/worker/worker_pool.h"

namespace telesym {

// Thread-safe. The store and the workers must outlive it.
class Libraries {
 public:
  struct Options {
    uint64_t cache_size = uint64_t{2} << 30;
    uint64_t max_upload_size = uint64_t{16} << 30;
    int converter_version = 0;
    // The tenant whose builds all may read; empty if there is none.
    std::string shared_tenant = {};
  };

  // Where other parts of the daemon take part. Each may be empty, and is called from many threads.
  struct Hooks {
    // A lookup found nothing under `id`. It must not block, and must call `done` once, while the
    // libraries exist: with OK if it added the build, else with the error for the lookup.
    std::function<void(Library&, const ModuleId& id, absl::Status not_found,
                       std::function<void(absl::Status)> done)>
        fetch;
    // A build of the library's own is in use. Each is told every BuildCache::kRefreshAfter or so.
    std::vector<std::function<void(Library&, const ModuleId& build)>> used;
    // Whether the library has room for the file, of which the size and provenance are known.
    std::function<absl::Status(Library&, const FileRecord&)> admit;
    // This daemon changed one of the library's builds.
    std::function<void(Library&, const Catalog::Change&)> changed;
  };

  Libraries(ObjectStore& store, WorkerPool& workers, Options options);
  ~Libraries() { closing_ = true; }

  // Set them before the first call of Of. What they refer to must outlive the libraries' work.
  Hooks& hooks() { return hooks_; }

  // `tenant` comes from ParseTenant. The result lasts as long as this object.
  Library& Of(const std::string& tenant);

  ObjectStore& store() const { return store_; }
  const Options& options() const { return options_; }
  const BuildCache& cache() const { return cache_; }

 private:
  friend class Library;

  // Those that have been asked for so far.
  std::vector<Library*> All();

  ObjectStore& store_;
  WorkerPool& workers_;
  const Options options_;
  Hooks hooks_;
  BuildCache cache_;
  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<Library>> libraries_;
  std::atomic<bool> closing_ = false;
  // Two queues, so that opening a stored index never waits behind a conversion. Reads start
  // conversions, so they are the first to be destroyed.
  Executor conversions_;
  Executor reads_;
};

}  // namespace telesym
