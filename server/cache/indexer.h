// Gets a build's index: the one already open, the one in the store, or a new one from a worker.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "server/cache/open_build.h"
#include "server/catalog/supplements.h"
#include "server/worker/worker_pool.h"

namespace telesym {

// Thread-safe. The files of one generation are converted by one thread at a time.
class Indexer {
 public:
  Indexer(ObjectStore& store, const Keys& keys, const Catalog& catalog, WorkerPool& workers,
          int converter_version)
      : store_(store),
        keys_(keys),
        catalog_(catalog),
        workers_(workers),
        converter_version_(converter_version) {}

  // Nothing if that would take a conversion. A recent failure to convert is an answer too.
  std::optional<BuildOrError> Find(const Inputs& inputs);

  // Converts if need be. A file that cannot be converted is left out if others can. Each blob is
  // checked against its digest first, but for `new_blob`, which has just been put.
  BuildOrError Make(const Inputs& inputs, const Cancelled& cancelled,
                    absl::string_view new_blob = {});

  // Deletes the indexes that were stored for the build when it had other files.
  void DropOtherIndexes(const Inputs& inputs);

 private:
  struct Memory {
    std::weak_ptr<const OpenBuild> build;
    absl::Status failure;
    absl::Time failure_expiry = absl::InfinitePast();
  };

  struct Job {
    const Cancelled& cancelled;
    absl::string_view new_blob;
    WorkerPool::Dwarf dwarf = WorkerPool::Dwarf::kRead;
  };

  std::string MemoryKey(const BuildRecord& build, const Inputs& inputs) const;
  // These take the files to convert, supplements and all.
  std::string GenerationOf(const BuildRecord& build) const;
  // NOT_FOUND if the store has no sound index.
  absl::StatusOr<OpenBuild> OpenStored(const BuildRecord& build) const;
  absl::StatusOr<OpenBuild> OpenStored(const BuildRecord& build, std::string generation) const;
  absl::StatusOr<OpenBuild> Convert(const BuildRecord& build, const Job& job) const;
  absl::StatusOr<OpenBuild> OpenOrConvert(const BuildRecord& build, const Job& job) const;
  absl::StatusOr<OpenBuild> Salvage(const Inputs& inputs, const absl::Status& failure,
                                    const Job& job) const;
  absl::StatusOr<OpenBuild> Recover(const Inputs& inputs, const absl::Status& failure,
                                    const Job& job) const;
  BuildOrError Remember(const std::string& key, const Inputs& inputs,
                        absl::StatusOr<OpenBuild> result);

  ObjectStore& store_;
  const Keys& keys_;
  const Catalog& catalog_;
  WorkerPool& workers_;
  const int converter_version_;

  std::mutex mutex_;
  std::condition_variable made_;
  absl::flat_hash_set<std::string> in_progress_;
  absl::flat_hash_map<std::string, Memory> memories_;
  size_t next_sweep_ = 0;
};

}  // namespace telesym
