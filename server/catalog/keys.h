// The layout of the store: which key holds what. docs/store-format.md describes it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "core/base/module_id.h"
#include "server/store/object_store.h"

namespace telesym {

// Marks a new store with its format, and refuses one of a format that this release does not know.
absl::Status CheckStoreFormat(ObjectStore& store);

// Which entry of which build's log.
struct EntryName {
  ModuleId id;
  uint64_t number;
};

// One tenant's keys. Functions named for a folder end their result in a slash.
class Keys {
 public:
  // `tenant` must be a valid part of a key.
  explicit Keys(std::string tenant) : tenant_(std::move(tenant)) {}

  // The key or folder `path` under the tenant.
  std::string Under(absl::string_view path) const;

  std::string Blob(absl::string_view name) const;

  std::string BuildsFolder() const;
  std::string LogFolder(const ModuleId& build) const;
  std::string LogEntry(const ModuleId& build, uint64_t number) const;
  // Sorts after every entry of the log, and before the next log.
  std::string EndOfLog(const ModuleId& build) const { return LogFolder(build) + "~"; }

  std::string AliasFolder(const ModuleId& alias) const;
  std::string Alias(const ModuleId& alias, const ModuleId& build) const;

  // `key` is one of FileFacts.provides.
  std::string ProviderFolder(absl::string_view key) const;
  std::string Provider(absl::string_view key, const ModuleId& build) const;

  std::string UnitStamp() const { return tenant_ + "/stamps/dwo"; }

  // `name` is a module's, as ModuleName gives it.
  std::string NameFolder(absl::string_view name) const;
  std::string Name(absl::string_view name, const ModuleId& build) const;

  std::string IndexFolder(const ModuleId& build) const;
  std::string Index(const ModuleId& build, absl::string_view generation) const;

  std::string CodeMapFolder(const ModuleId& build) const;
  // `sha256` is the mapped binary's.
  std::string CodeMap(const ModuleId& build, absl::string_view sha256, int converter_version) const;

  std::string UseFolder(const ModuleId& build) const;

  std::string UploadFolder(absl::string_view sha256) const;
  std::string UploadChunk(absl::string_view sha256, uint64_t offset) const;

  // The inverses. Each gives nothing for a key that cannot have been made here.
  std::optional<EntryName> ParseLogEntry(absl::string_view key) const;
  // For a key in a build's folder: of its log, its indexes, its code maps or its use.
  static std::optional<ModuleId> BuildOf(absl::string_view key);
  // For Alias, Provider and Name.
  static std::optional<ModuleId> BuildOfPointer(absl::string_view key);

 private:
  std::string tenant_;
};

}  // namespace telesym
