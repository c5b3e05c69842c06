// Checks what a worker says of a file, before it reaches the store's keys and manifests.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "core/base/module_id.h"
#include "core/convert/file_facts.pb.h"

namespace telesym {

// The error for an answer that no sound worker gives.
inline absl::Status Nonsense() {
  return absl::InternalError("reading it left the worker confused");
}

// Parses the facts of a file of `file_size` bytes. The result has a strong ID, which is `given_id`
// if there is one, well-formed aliases, keys and words, and none of the fields that the daemon
// fills in or does not know. RESOURCE_EXHAUSTED if there are too many facts.
absl::StatusOr<FileFacts> CheckedFacts(const std::string& serialized, uint64_t file_size,
                                       const std::optional<ModuleId>& given_id);

}  // namespace telesym
