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

// One tenant's keys. Functions named for a folder end their result in a slash.
class Keys {
 public:
  // `tenant` must be a valid part of a key.
  explicit Keys(std::string tenant) : tenant_(std::move(tenant)) {}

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
  std::string CodeMap(const ModuleId& build, absl::string_view generation) const;

  std::string UploadFolder(absl::string_view sha256) const;
  std::string UploadChunk(absl::string_view sha256, uint64_t offset) const;

  // The inverses of LogEntry, Alias, Provider and Name. Nothing for a key that they cannot have
  // made.
  static std::optional<ModuleId> BuildOfLogEntry(absl::string_view key);
  static std::optional<uint64_t> NumberOfLogEntry(absl::string_view key);
  static std::optional<ModuleId> BuildOfPointer(absl::string_view key);

 private:
  std::string tenant_;
};

}  // namespace telesym
