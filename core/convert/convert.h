// The two things done to untrusted files: finding out what one is, and indexing a build's.
#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "core/base/bytes.h"
#include "core/base/file.h"
#include "core/convert/file_facts.pb.h"

namespace telesym {

// Part of each stored index's name. Raise it whenever the same files would give other bytes.
inline constexpr int kConverterVersion = 1;

// Whether `bytes`, the start of a file, are of a format that Inspect knows, whole or not.
bool HasKnownFormat(Bytes bytes);

// Fails with INVALID_ARGUMENT if the file is truncated, corrupt or of no known format.
absl::StatusOr<FileFacts> Inspect(Bytes file);

struct NamedBytes {
  std::string name;
  Bytes bytes;
};

// Merges one build's files into an index, written to the empty file `out`. Damage that leaves
// something sound becomes a warning in the index. Ties go to the file that comes first.
absl::Status Convert(std::span<const NamedBytes> files, const File& out);

}  // namespace telesym
