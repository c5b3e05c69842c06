// A build's files, the rules for adding one, and the manifest that records them.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/module_id.h"
#include "server/catalog/manifest.pb.h"

namespace telesym {

struct BuildRecord {
  // Each manifest repeats the files before it, and a conversion opens them all.
  static constexpr size_t kMaxFiles = 64;

  ModuleId id;
  std::vector<FileRecord> files;  // Oldest first.

  // The other IDs that lead here, each file's `sha256:` among them, in a fixed order.
  std::vector<ModuleId> Aliases() const;
  std::vector<std::string> Blobs() const;
  bool Holds(absl::string_view sha256) const;
  // Whether it has files, and they are contributions. It never has both kinds.
  bool IsContributed() const { return !files.empty() && files[0].provenance().contributed(); }
  // Whether adding the file would change nothing: it is a contribution to an uploaded build, or the
  // build holds it, and reading it found the same then as now.
  bool HasNoUseFor(const FileRecord& file) const;
  // The build as it would be with `sent`, or why it cannot take it. A file's new record takes the
  // place of an old one that differs, and an upload that of all contributions. A mapping keeps its
  // ties.
  absl::StatusOr<BuildRecord> With(const FileRecord& sent, bool replace) const;
};

// The bytes of a log entry, and back. Damage gives DATA_LOSS.
std::string Seal(const BuildRecord& build, Manifest::Action action, const Provenance& provenance);
absl::StatusOr<BuildRecord> Unseal(const ModuleId& id, const std::string& bytes);

}  // namespace telesym
