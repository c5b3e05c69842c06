// Remembers which builds may provide a supplement, since each answer costs three requests.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "server/catalog/catalog.h"

namespace telesym {

// Whether the key is a split DWARF unit's. A program may need thousands of those.
bool IsUnitKey(absl::string_view key);

// Thread-safe. It asks the catalog once for each key and each build, and forgets nothing.
class Providers {
 public:
  explicit Providers(const Catalog& catalog) : catalog_(catalog) {}

  // The builds last as long as this object. One whose manifest is damaged has no files.
  absl::StatusOr<std::vector<const BuildRecord*>> Of(const std::string& key);
  // Asks for many keys at once.
  absl::Status Prefetch(std::vector<std::string> keys);

  // Roughly the memory that it holds.
  uint64_t size();

 private:
  absl::StatusOr<const BuildRecord*> Read(const ModuleId& id);

  const Catalog& catalog_;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, std::vector<const BuildRecord*>> by_key_;
  absl::flat_hash_map<std::string, std::unique_ptr<const BuildRecord>> by_id_;
  uint64_t size_ = 0;
};

// Thread-safe. Keeps the providers of units for as long as the catalog's stamp says that none has
// changed. A writer that died before it changed the stamp shows within ten minutes.
class UnitCache {
 public:
  explicit UnitCache(const Catalog& catalog) : catalog_(catalog) {}

  // Takes one request.
  absl::StatusOr<std::shared_ptr<Providers>> Current();

 private:
  const Catalog& catalog_;
  std::mutex mutex_;
  std::shared_ptr<Providers> providers_;
  std::string stamp_;
  absl::Time made_ = absl::InfinitePast();
};

}  // namespace telesym
