// Reads all of a tenant's manifests, and keeps just enough to tell what is still wanted.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "core/base/cancelled.h"
#include "server/catalog/catalog.h"

namespace telesym {

// Eight bytes for a text. Where two collide, something is kept that could have gone.
inline size_t Fingerprint(absl::string_view text) { return absl::Hash<absl::string_view>()(text); }

struct Survey {
  struct Idle {
    ModuleId id;
    uint64_t number;  // Of its last log entry.
  };

  bool Wants(absl::string_view key) const { return wanted.contains(Fingerprint(key)); }

  // The log folders of the builds that have files, and their blobs, indexes, code maps and
  // pointers.
  absl::flat_hash_set<size_t> wanted;
  // The builds that have been idle for too long, and that no other depends on.
  std::vector<Idle> idle;
  bool has_logs = false;
  // The first record that could not be understood. Unless it is OK, anything may be wanted.
  absl::Status doubt;
};

struct SurveyOptions {
  int converter_version;
  // A build is idle if its last use and its last change are both before this, by the store's clock.
  absl::Time idle_before;
  Cancelled cancelled;
  // Make sure that no power cut can take back an entry that has dropped a blob.
  bool sync = false;
};

// The key whose time says since when uses have been recorded. A store that is restored without its
// records loses it too, and then keeps all its builds for a whole period.
std::string UsesSinceKey(const Keys& keys);
// Writes that key, unless it is there.
absl::Status BeginRecordingUses(ObjectStore& store, const Keys& keys);

// Tells `visit` of each build that has files. It answers whether to count the build as just used.
absl::StatusOr<Survey> TakeSurvey(
    ObjectStore& store, const Keys& keys, const SurveyOptions& options,
    absl::FunctionRef<absl::StatusOr<bool>(const BuildRecord&)> visit);

// The build as of one entry of its log. Unlike Catalog::ReadEntry, NOT_FOUND if that is gone.
absl::StatusOr<BuildRecord> ReadLogEntry(ObjectStore& store, const Keys& keys, const ModuleId& id,
                                         uint64_t number);

}  // namespace telesym
